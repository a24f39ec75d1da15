package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

const (
	// answerMargin is how long before an action's deadline the work on EC2 stops, so that the planner still hears how far it got.
	answerMargin = 500 * time.Millisecond
	// minRetryAfter keeps a planner from asking again at once.
	minRetryAfter = time.Second
)

var errNoAWS = refused("the executor has no access to AWS; it needs --aws")

// applyENI attaches a policy's ENIs to an instance. What EC2 refuses is in the result and is not an error, because the
// planner spaces out those retries itself.
func (e *Executor) applyENI(ctx context.Context, action *pb.EniAction) (*pb.EniResult, error) {
	ctx, cancel, cluster, err := e.beginEC2(ctx)
	defer cancel()
	if err != nil {
		return nil, err
	}
	request := eni.Request{
		Cluster: cluster, Policy: action.GetPolicy(), Count: int(action.GetCount()), SubnetID: action.GetSubnetId(), SecurityGroupIDs: action.GetSecurityGroupIds(),
	}
	var found eni.Result
	switch request.Instance, err = eni.ParseProviderID(action.GetProviderId()); {
	case err != nil:
	case action.GetDryRun():
		found, err = e.enis.Inspect(ctx, request)
	default:
		found, err = e.enis.Ensure(ctx, request)
	}
	result := &pb.EniResult{}
	for _, attached := range found.Attached {
		result.Attached = append(result.Attached, &pb.Eni{Id: attached.ID, Mac: attached.MAC, Address: attached.Address.String()})
	}
	if failure, failed := errors.AsType[*eni.Error](err); failed {
		result.Reason, result.Message = string(failure.Reason), failure.Message
		if failure.Reason == eni.Throttled || failure.Reason == eni.NotYetConsistent {
			result.RetryAfter = durationpb.New(max(failure.RetryAfter, minRetryAfter))
		}
	}
	return result, nil
}

// sweepENIs deletes the cluster's unattached ENIs in each region that it has nodes in.
func (e *Executor) sweepENIs(ctx context.Context, action *pb.EniSweepAction) error {
	ctx, cancel, cluster, err := e.beginEC2(ctx)
	defer cancel()
	if err != nil {
		return err
	}
	type owner struct{ policy, instance string }
	unfinished, regions := sets.New[owner](), sets.New[string]()
	for _, work := range action.GetUnfinished() {
		if instance, err := eni.ParseProviderID(work.GetProviderId()); err == nil {
			unfinished.Insert(owner{work.GetPolicy(), instance.ID})
		}
	}
	for _, id := range action.GetProviderIds() {
		if instance, err := eni.ParseProviderID(id); err == nil {
			regions.Insert(instance.Region)
		}
	}
	regions.Insert(e.enis.DefaultRegion()).Delete("")
	keep, tidied := func(policy, instance string) bool { return unfinished.Has(owner{policy, instance}) }, 0
	for _, region := range sets.List(regions) {
		swept, failure := e.enis.Sweep(ctx, eni.SweepRequest{Cluster: cluster, Region: region, Keep: keep})
		if count := len(swept.Deleted) + len(swept.Repaired); count > 0 {
			slog.InfoContext(ctx, "swept ENIs", "region", region, "deleted", swept.Deleted, "setToDeleteWithInstance", swept.Repaired)
			tidied += count
		}
		err = errors.Join(err, failure)
	}
	if err == nil && tidied == 0 {
		return errUnchanged
	}
	return err
}

// beginEC2 returns the context for an action's calls to EC2, and the id that tags this cluster's ENIs.
func (e *Executor) beginEC2(ctx context.Context) (_ context.Context, cancel context.CancelFunc, cluster string, err error) {
	deadline, _ := ctx.Deadline() // Every action has one.
	if ctx, cancel = context.WithDeadline(ctx, deadline.Add(-answerMargin)); e.enis == nil {
		return ctx, cancel, "", errNoAWS
	}
	cluster, err = e.clusterID(ctx)
	return ctx, cancel, cluster, err
}

// clusterID returns the UID of the namespace kube-system. That cannot be deleted, so the id lasts as long as the cluster,
// and no two clusters are given the same one by mistake.
func (e *Executor) clusterID(ctx context.Context) (string, error) {
	if known := e.knownClusterID.Load(); known != nil {
		return *known, nil
	}
	namespace, err := e.cluster.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the cluster's id from the namespace %s: %w", metav1.NamespaceSystem, err)
	}
	id := string(namespace.GetUID())
	e.knownClusterID.Store(&id)
	return id, nil
}
