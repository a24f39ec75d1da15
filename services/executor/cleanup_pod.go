package executor

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// reap removes a pod that can never run again, and that nothing else will remove.
func (w *cleanupWrite) reap(ctx context.Context, step *pb.CleanupAction_Reap) error {
	pods := w.cluster.Pods(step.GetPod().GetNamespace())
	pod, err := pods.Get(ctx, step.GetPod().GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	owned := slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool {
		// The kind and the name matter too, as a target that cannot be found counts as deleted.
		return string(owner.UID) == w.target.GetUid() && owner.Kind == w.kind.Kind && owner.Name == w.target.GetName()
	})
	switch {
	case string(pod.UID) != step.GetPod().GetUid():
		return errGone
	case !owned || w.target.GetNamespace() != "" && w.target.GetNamespace() != pod.Namespace:
		return stale("the target does not own the pod")
	case pod.Spec.NodeName != step.GetNode():
		return refused("the pod is not on node %s", step.GetNode())
	}
	grant, err := w.liveGrant(ctx)
	if err != nil {
		return err
	}
	if err := w.checkDead(ctx, pod); err != nil {
		return err
	}

	kept := slices.DeleteFunc(slices.Clone(pod.Finalizers), func(name string) bool { return slices.Contains(grant.PodFinalizers, name) })
	if len(kept) < len(pod.Finalizers) {
		patch, err := json.Marshal(kube.MetadataPatch{Metadata: kube.PatchedMetadata{
			UID: string(pod.UID), ResourceVersion: pod.ResourceVersion, Finalizers: kept,
		}})
		if err != nil {
			return err
		}
		if pod, err = pods.Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager}); err != nil {
			return err
		}
	} else if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return errUnchanged // The planner saw the pod between an earlier reap's two writes.
	}
	// With no kubelet to confirm it, only a delete with no grace period ends a pod.
	options := deletionOf(pod)
	options.GracePeriodSeconds = new(int64)
	if err := pods.Delete(ctx, pod.Name, options); !isAbsent(err, pod.Name) {
		return err
	}
	return nil
}

// checkDead wants a pod finished or Terminating where its node is gone, and both where only its owner is going.
func (w *cleanupWrite) checkDead(ctx context.Context, pod *corev1.Pod) error {
	finished, terminating := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed, pod.DeletionTimestamp != nil
	if !finished && !terminating {
		return stale("the pod is neither finished nor Terminating")
	}
	target, err := w.liveTarget(ctx)
	gone := errors.Is(err, errGone)
	if err != nil && !gone {
		return err
	}
	if finished && terminating && (gone || target.GetDeletionTimestamp() != nil) {
		return nil
	}
	if !gone {
		binding, err := w.bindingOf(target)
		if err != nil {
			return err
		}
		if binding.Node != pod.Spec.NodeName {
			return stale("the target is bound to node %s", binding.Node)
		}
	}
	_, err = w.cluster.Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
	switch {
	case err == nil:
		return stale("node %s exists", pod.Spec.NodeName)
	case !isAbsent(err, pod.Spec.NodeName):
		return unanswered("checking the node", err)
	}
	return nil
}
