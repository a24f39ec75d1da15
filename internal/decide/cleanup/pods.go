package cleanup

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// Pod is what cleanup needs of a pod that is finished or Terminating.
type Pod struct {
	Namespace, Name, UID, Version, Node string
	// Owners are UIDs.
	Owners, Finalizers    []string
	Finished, Terminating bool
	// Forced is set once it has been deleted with no grace period, so that only finalizers keep it.
	Forced bool
}

// ObservePod returns nil for a pod that no policy could reap, as nearly all are.
func ObservePod(pod *corev1.Pod) *Pod {
	finished, terminating := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed, pod.DeletionTimestamp != nil
	if !finished && !terminating || pod.Spec.NodeName == "" || len(pod.OwnerReferences) == 0 {
		return nil
	}
	observed := &Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), Version: pod.ResourceVersion, Node: pod.Spec.NodeName,
		Finalizers: pod.Finalizers, Finished: finished, Terminating: terminating,
		Forced: terminating && pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0,
	}
	for _, owner := range pod.OwnerReferences {
		observed.Owners = append(observed.Owners, string(owner.UID))
	}
	return observed
}

// Reaps reports whether a pod is to be deleted now, without waiting for its owner's grace period.
func (p *Policy) Reaps(t *Target, d Decision, pod *Pod) bool {
	return p.isDead(t, d, pod) && !p.nothingLeftToDo(pod)
}

// IsBlocked reports whether a dead pod has been deleted, and stays only because of finalizers that the policy may not strip.
func (p *Policy) IsBlocked(t *Target, d Decision, pod *Pod) bool {
	return p.isDead(t, d, pod) && p.nothingLeftToDo(pod) && len(pod.Finalizers) > 0
}

func (p *Policy) nothingLeftToDo(pod *Pod) bool {
	return pod.Forced && len(p.foreignFinalizers(pod)) == len(pod.Finalizers)
}

func (p *Policy) foreignFinalizers(pod *Pod) []string {
	return slices.DeleteFunc(slices.Clone(pod.Finalizers), func(name string) bool { return slices.Contains(p.Spec.PodFinalizers, name) })
}

// isDead reports whether a pod of the target can never run again.
func (p *Policy) isDead(t *Target, d Decision, pod *Pod) bool {
	owned := slices.Contains(pod.Owners, t.UID) && (t.Namespace == "" || t.Namespace == pod.Namespace)
	switch {
	case p.Mode == v1alpha1.CleanupDisabled, !owned, pod.Node != d.Node():
		return false
	case (t.Deleting || t.Gone) && pod.Finished && pod.Terminating:
		return true
	default:
		recorded := d.Step == Mark || t.Recorded != nil && t.Recorded.Node == pod.Node
		return d.Removed && recorded && (pod.Finished || pod.Terminating)
	}
}
