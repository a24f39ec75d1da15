package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// volumeUse is who uses a target that is a PersistentVolume or a claim. For any other kind it is empty.
type volumeUse struct {
	// claimID is what ownership.ClaimOf gave, and claimedAt the earliest that the volume can have been bound to that claim.
	claimID   string
	claimedAt time.Time
	// claim is set if the volume and the claim each name the other.
	claim *corev1.PersistentVolumeClaim
	// pods are those that have started with the claim, and have not finished.
	pods []*corev1.Pod
}

func (w *cleanupWrite) readUse(ctx context.Context, target *unstructured.Unstructured) (use volumeUse, err error) {
	if w.kind == ownership.ClaimKind {
		use.pods, err = w.podsUsing(ctx, target.GetNamespace(), target.GetName())
	}
	if w.kind != ownership.VolumeKind {
		return use, err
	}
	var volume corev1.PersistentVolume
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(target.Object, &volume); err != nil {
		return use, refused("reading the volume: %v", err)
	}
	ref := volume.Spec.ClaimRef
	if use.claimID = ownership.ClaimOf(target); ref == nil || ref.Name == "" || ref.Namespace == "" {
		return use, nil
	}
	claim, err := w.cluster.PersistentVolumeClaims(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case isAbsent(err, ref.Name):
		// Someone may have forced the claim away from under its pod.
	case err != nil:
		return use, unanswered("reading the claim", err)
	case claim.Spec.VolumeName != "" && claim.Spec.VolumeName != volume.Name:
		return use, nil // The pods that name this claim use another volume.
	case claim.UID == ref.UID:
		if use.claimedAt = claim.CreationTimestamp.Time; claim.Spec.VolumeName == volume.Name {
			use.claim = claim
		}
	}
	use.pods, err = w.podsUsing(ctx, ref.Namespace, ref.Name)
	return use, err
}

func (w *cleanupWrite) podsUsing(ctx context.Context, namespace, claim string) (pods []*corev1.Pod, err error) {
	err = kube.EachItem(ctx, w.cluster.Pods(namespace).List, smallPages, func(pod *corev1.Pod) error {
		mounts := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim || v.Ephemeral != nil && pod.Name+"-"+v.Name == claim
		})
		if mounts && isRunning(pod) {
			pods = append(pods, pod.DeepCopy())
		}
		return nil
	})
	if err != nil {
		return nil, unanswered("looking for the claim's pods", err)
	}
	return pods, nil
}

// isRunning leaves out a Pending pod that has yet to start anything. A pod that cannot mount
// its lost volume stays like that, and deleting the claim is what lets it start afresh.
func isRunning(pod *corev1.Pod) bool {
	switch pod.Status.Phase {
	case corev1.PodRunning, corev1.PodUnknown:
		return pod.Spec.NodeName != ""
	case corev1.PodPending:
		return slices.ContainsFunc(pod.Status.InitContainerStatuses, func(init corev1.ContainerStatus) bool {
			return init.State.Running != nil || init.State.Terminated != nil || init.RestartCount > 0
		})
	default:
		return false
	}
}

// lastStart is when a kubelet last started the pod or one of its containers. A pod is often created long before that, while it waits for its node.
func lastStart(pod *corev1.Pod) time.Time {
	times := []time.Time{pod.CreationTimestamp.Time, ptr.Deref(pod.Status.StartTime, metav1.Time{}).Time}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		times = append(times, ptr.Deref(container.State.Running, corev1.ContainerStateRunning{}).StartedAt.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// inspect writes nothing. It ends with errInUse if the volume has come into use, and otherwise as unchanged.
func (w *cleanupWrite) inspect(ctx context.Context) error {
	target, err := w.liveTarget(ctx)
	if err != nil {
		return err
	}
	binding, err := w.bindingOf(target)
	if err != nil || !binding.IsStale() {
		return cmp.Or[error](err, errUnchanged)
	}
	use, err := w.readUse(ctx, target)
	if err != nil {
		return err
	}
	if err := w.checkUnused(ctx, use, binding, nil); errors.Is(err, errInUse) {
		return err
	}
	return errUnchanged // Whatever else stands in the way is reported when the deletion is due.
}

// checkUnused makes sure that a volume was not claimed after its node went, and that no pod on a live node uses it.
// Replacements are the Nodes that have taken the lost one's name or hostname.
func (w *cleanupWrite) checkUnused(ctx context.Context, use volumeUse, binding *ownership.Binding, replacements []corev1.Node) error {
	afterReplacement := slices.ContainsFunc(replacements, func(node corev1.Node) bool { return use.claimedAt.After(node.CreationTimestamp.Time) })
	if binding.IsClaimedAnew(use.claimID) || use.claimedAt.After(binding.Stale.Since) || afterReplacement {
		return fmt.Errorf("%w: it was claimed after node %s went", errInUse, binding.Node)
	}
	for _, pod := range use.pods {
		node, err := w.cluster.Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
		switch {
		case isAbsent(err, pod.Spec.NodeName):
		case err != nil:
			return unanswered("checking the node of pod "+pod.Name, err)
		case lastStart(pod).Before(node.CreationTimestamp.Time):
			// The pod's status may be the old machine's last word, which the new kubelet will soon correct.
			return refused("pod %s/%s uses it, and is reported to be running on node %s", pod.Namespace, pod.Name, node.Name)
		default:
			return fmt.Errorf("%w: pod %s/%s runs with it on node %s", errInUse, pod.Namespace, pod.Name, node.Name)
		}
	}
	return nil
}

// deleteClaim goes before the volume's delete, because nothing would try it again afterwards.
func (w *cleanupWrite) deleteClaim(ctx context.Context, volume *unstructured.Unstructured, claim *corev1.PersistentVolumeClaim) error {
	if claim == nil || claim.DeletionTimestamp != nil {
		return nil
	}
	if objector, err := w.objectingPolicy(ctx, claim, nil); err != nil {
		return err
	} else if objector != "" {
		return refused("CleanupPolicy %s has bound its claim, so the volume waits until that policy has deleted the claim", objector)
	}
	// The claim stays if the volume has changed, or if admission protects it.
	rehearsal := deletionOf(volume)
	rehearsal.DryRun = []string{metav1.DryRunAll}
	if err := w.targets.Delete(ctx, volume.GetName(), rehearsal); err != nil {
		return err
	}
	if err := w.cluster.PersistentVolumeClaims(claim.Namespace).Delete(ctx, claim.Name, deletionOf(claim)); err != nil && !isAbsent(err, claim.Name) {
		return unanswered("deleting the claim", err)
	}
	return nil
}
