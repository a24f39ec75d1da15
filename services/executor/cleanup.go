package executor

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// cleanupWrite is a CleanupAction under way. A conflict is never retried here:
// a policy's expressions may read any part of a target, so the planner decides again.
type cleanupWrite struct {
	*Executor

	policyRef, target *pb.ObjectRef
	kind              schema.GroupKind
	targets           dynamic.ResourceInterface
}

func (e *Executor) applyCleanup(ctx context.Context, action *pb.CleanupAction) (string, error) {
	target := action.GetTarget()
	version, err := schema.ParseGroupVersion(target.GetApiVersion())
	if err != nil {
		return "", refused("%v", err)
	}
	w := cleanupWrite{
		Executor: e, policyRef: action.GetPolicy(), target: target,
		kind:    version.WithKind(target.GetKind()).GroupKind(),
		targets: e.cluster.Resource(version.WithResource(action.GetResource())).Namespace(target.GetNamespace()),
	}
	if err := ownership.CheckCleanupTarget(w.kind, action.GetResource()); err != nil {
		return "", refused("%v", err)
	}
	if target.GetUid() == "" || target.GetResourceVersion() == "" {
		return "", refused("cleanup needs the target's UID and version")
	}
	switch step := action.GetStep().(type) {
	case *pb.CleanupAction_Record_:
		if step.Record.GetInspect() {
			return target.GetResourceVersion(), w.inspect(ctx)
		}
		return w.record(ctx, step.Record)
	case *pb.CleanupAction_Delete_:
		err = w.delete(ctx, step.Delete)
	case *pb.CleanupAction_Reap_:
		err = w.reap(ctx, step.Reap)
	default:
		err = refused("this executor does not know that cleanup step")
	}
	if apierrors.IsConflict(err) {
		return "", stale("%v", err)
	}
	return "", err
}

var errPolicyGone = stale("the policy no longer exists")

// liveGrant reads what the policy allows, provided that it is still the version that was planned with.
func (w *cleanupWrite) liveGrant(ctx context.Context) (grant ownership.CleanupGrant, err error) {
	live, err := w.livePolicy(ctx, w.policyRef.GetName())
	switch {
	case err != nil:
		return grant, err
	case live == nil || string(live.GetUID()) != w.policyRef.GetUid():
		return grant, errPolicyGone
	case live.GetGeneration() != w.policyRef.GetGeneration():
		return grant, stale("the policy is now at generation %d", live.GetGeneration())
	}
	policy, err := v1alpha1.Decode[v1alpha1.CleanupPolicy](live)
	if err == nil {
		grant, err = ownership.GrantOf(policy, w.kind)
	}
	if err != nil {
		return grant, refused("%v", err)
	}
	return grant, nil
}

// livePolicy returns nil for a policy that does not exist, or is being deleted.
func (w *cleanupWrite) livePolicy(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	live, err := w.cluster.Resource(v1alpha1.KindCleanupPolicy.Resource()).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err), err == nil && live.GetDeletionTimestamp() != nil:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	return live, nil
}

// liveTarget returns errGone when the target is gone, even if another object has its name.
func (w *cleanupWrite) liveTarget(ctx context.Context) (*unstructured.Unstructured, error) {
	live, err := w.targets.Get(ctx, w.target.GetName(), metav1.GetOptions{})
	switch {
	case isAbsent(err, w.target.GetName()), err == nil && string(live.GetUID()) != w.target.GetUid():
		return nil, errGone
	case err != nil:
		return nil, unanswered("reading the target", err)
	case live.GroupVersionKind().GroupKind() != w.kind:
		return nil, refused("the target is a %s, not a %s", live.GetKind(), w.kind.Kind)
	}
	return live, nil
}
