package executor

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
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

// livePolicy returns the policy's spec, provided that it is the one planned with, and that it enforces.
func (w *cleanupWrite) livePolicy(ctx context.Context) (*v1alpha1.CleanupPolicySpec, error) {
	fields, err := w.cluster.Resource(v1alpha1.KindCleanupPolicy.Resource()).Get(ctx, w.policyRef.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errPolicyGone
	}
	if err != nil {
		return nil, fmt.Errorf("reading the policy: %w", err)
	}
	var live v1alpha1.CleanupPolicy
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields.Object, &live); err != nil {
		return nil, refused("reading the policy: %v", err)
	}
	switch {
	case string(live.UID) != w.policyRef.GetUid() || live.DeletionTimestamp != nil:
		return nil, errPolicyGone
	case live.Generation != w.policyRef.GetGeneration():
		return nil, stale("the policy is now at generation %d", live.Generation)
	case live.Spec.DryRun:
		return nil, refused("the policy is a dry run")
	case live.Spec.Mode == v1alpha1.CleanupDisabled:
		return nil, refused("the policy is disabled")
	case live.Spec.Target.GroupVersionKind().GroupKind() != w.kind:
		return nil, refused("the policy does not name the kind %s", w.kind)
	}
	return &live.Spec, nil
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
