package cleanup

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// rig runs Controllers on an injected clock. It stands in for their watches, and for an executor
// that trusts them blindly, so that a wrong decision is not hidden by the real one's checks.
type rig struct {
	pb.UnimplementedExecutorServiceServer

	tb testing.TB
	// mu orders the changes, as an API server would.
	mu       sync.Mutex
	serial   int
	nodes    map[string]*pb.Node
	policies map[string]*v1alpha1.CleanupPolicy
	objects  map[string]*unstructured.Unstructured
	replicas []*replica
	// actions counts all that reached the executor, and deleted says when each target went.
	actions int
	deleted map[string]time.Time
}

type replica struct {
	*Controller

	registry *prometheus.Registry
	stop     func()
}

func newRig(tb testing.TB) *rig {
	return &rig{
		tb: tb, nodes: map[string]*pb.Node{}, policies: map[string]*v1alpha1.CleanupPolicy{},
		objects: map[string]*unstructured.Unstructured{}, deleted: map[string]time.Time{},
	}
}

// start starts a replica that does not lead.
func (r *rig) start() *replica {
	c := New(reconciletest.Env(r.tb, &rest.Config{}), "")
	c.watch = func(func(context.Context)) func() { return func() {} }

	r.mu.Lock()
	defer r.mu.Unlock()
	// The targets come before the nodes, which must not make them look orphaned.
	for _, source := range r.policies {
		r.deliverPolicy(c, source)
	}
	c.locked(func() { c.policiesListed(synced) })
	for _, node := range r.nodes {
		c.SetNode(node)
	}
	c.NodesListed()
	r.replicas = append(r.replicas, &replica{Controller: c, registry: c.Metrics.(*prometheus.Registry)})
	return r.replicas[len(r.replicas)-1]
}

// lead has a replica dispatch until it is stopped, or the test ends.
func (r *rig) lead(leader *replica) {
	conn := rpctest.Serve(r.tb, func(s grpc.ServiceRegistrar) { pb.RegisterExecutorServiceServer(s, r) })
	ctx, cancel := context.WithCancel(r.tb.Context())
	var running sync.WaitGroup
	running.Go(func() { leader.Queue.Run(ctx, endless{}, conn, func(context.Context) error { return nil }) })
	leader.stop = func() { cancel(); running.Wait() }
	r.tb.Cleanup(leader.stop)
	synctest.Wait()
}

var synced = cache.State{Phase: cache.Synced}

type endless struct{}

func (endless) Context() context.Context { return context.Background() }
func (endless) Until() time.Time         { return time.Now().Add(time.Hour) }

func (r *rig) next() string { r.serial++; return strconv.Itoa(r.serial) }

// change makes a change, and shows it to every replica.
func (r *rig) change(edit func(), show func(*Controller)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	for _, replica := range r.replicas {
		show(replica.Controller)
	}
}

func (r *rig) addNode(name, providerID string) {
	r.change(func() {
		r.nodes[name] = &pb.Node{
			Name: name, Uid: fmt.Sprintf("%036s", r.next()), Created: timestamppb.Now(), ProviderId: providerID,
			System: &pb.NodeSystem{SystemUuid: fmt.Sprintf("%036s", name), MachineId: fmt.Sprintf("%032s", name)},
		}
	}, func(c *Controller) { c.SetNode(r.nodes[name]) })
}

func (r *rig) removeNode(name string) {
	r.change(func() { delete(r.nodes, name) }, func(c *Controller) { c.DeleteNode(name) })
}

func backend(name, node string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"name": name, "uid": fmt.Sprintf("%036s", name), "resourceVersion": "1"}, "spec": map[string]any{"node": node},
	}}
}

// pin adds bare-metal nodes, each with a target of its own name.
func (r *rig) pin(names ...string) {
	for _, name := range names {
		r.addNode(name, "")
		r.change(func() { r.objects[name] = backend(name, name) }, func(c *Controller) { r.deliverObject(c, name) })
	}
}

func (r *rig) apply(name, spec string) {
	source := &v1alpha1.CleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}}
	source.Spec = v1alpha1.CleanupPolicySpec{Target: v1alpha1.CleanupTarget{APIVersion: "example.com/v1", Kind: "Backend"}, NodeName: "object.spec.node"}
	require.NoError(r.tb, yaml.Unmarshal([]byte(spec), &source.Spec))
	r.change(func() {
		source.UID, source.ResourceVersion = types.UID(r.next()), r.next()
		if before := r.policies[name]; before != nil {
			source.UID, source.Generation, source.Annotations, source.Status = before.UID, before.Generation+1, before.Annotations, before.Status
		}
		r.policies[name] = source
	}, func(c *Controller) { r.deliverPolicy(c, source) })
}

func (r *rig) removePolicy(name string) {
	r.change(func() { delete(r.policies, name) }, func(c *Controller) { c.locked(func() { c.deletePolicy(name) }) })
}

func (r *rig) deliverPolicy(c *Controller, source *v1alpha1.CleanupPolicy) {
	c.locked(func() {
		c.setPolicy(c.compile(saved{source: source}))
		if t := c.trackers[source.Name]; !t.targetsState.Current() && t.policy != nil {
			for name, object := range r.objects {
				t.setTarget(name, t.policy.Observe(object.DeepCopy()))
			}
			t.targetsListed("backends", synced)
			c.podsListed(synced)
		}
	})
}

func (r *rig) deliverObject(c *Controller, name string) {
	c.locked(func() {
		for _, t := range c.trackers {
			if object := r.objects[name]; object == nil {
				t.deleteTarget(name)
			} else if t.policy != nil {
				t.setTarget(name, t.policy.Observe(object.DeepCopy()))
			}
		}
	})
}

func (r *rig) Apply(request *pb.ApplyRequest, stream grpc.ServerStreamingServer[pb.ApplyResponse]) error {
	for i, action := range request.GetActions() {
		result := &pb.ApplyResponse{Index: int32(i), Outcome: pb.Outcome_OUTCOME_APPLIED}
		if action.GetStatus() != nil {
			r.writeStatus(action.GetStatus())
		} else if !r.write(action.GetCleanup()) {
			result.Outcome = pb.Outcome_OUTCOME_STALE
		}
		if err := stream.Send(result); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) writeStatus(action *pb.StatusAction) {
	var source *v1alpha1.CleanupPolicy
	r.change(func() {
		if before := r.policies[action.GetPolicy().GetName()]; before != nil {
			source = &v1alpha1.CleanupPolicy{ObjectMeta: before.ObjectMeta, Spec: before.Spec}
			_ = yaml.Unmarshal([]byte(action.GetStatusJson()), &source.Status)
			r.policies[source.Name], source.ResourceVersion = source, r.next()
		}
		r.actions++
	}, func(c *Controller) {
		if source != nil {
			r.deliverPolicy(c, source)
		}
	})
}

func (r *rig) write(action *pb.CleanupAction) (applied bool) {
	name, key := action.GetTarget().GetName(), ownership.BindingPrefix+action.GetPolicy().GetName()
	r.change(func() {
		r.actions++
		object := r.objects[name]
		if applied = object != nil && object.GetResourceVersion() == action.GetTarget().GetResourceVersion(); !applied {
			return
		}
		if action.GetDelete() != nil {
			delete(r.objects, name)
			r.deleted[name] = time.Now()
			return
		}
		object.SetResourceVersion(r.next())
		if unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key); action.GetRecord().GetBinding() != "" {
			_ = unstructured.SetNestedField(object.Object, action.GetRecord().GetBinding(), "metadata", "annotations", key)
		}
		if object.SetLabels(nil); action.GetRecord().GetStale() {
			object.SetLabels(map[string]string{ownership.StateLabel: ownership.StateStale})
		}
	}, func(c *Controller) { r.deliverObject(c, name) })
	return applied
}

// pass lets time pass, and then everything settle. The rig's fields may be read afterwards.
func (r *rig) pass(length time.Duration) {
	r.change(func() {}, func(*Controller) {}) // Taking the lock orders earlier reads before whatever a timer sets off.
	time.Sleep(length)
	synctest.Wait()
}
