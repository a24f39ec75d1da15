package executor

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/services/policy"
)

// delete takes nothing on the planner's word but the time. It reads the node last, as that is the likeliest to change.
func (w *cleanupWrite) delete(ctx context.Context) error {
	target, err := w.liveTarget(ctx)
	switch {
	case err != nil:
		return err
	case target.GetDeletionTimestamp() != nil:
		return errUnchanged
	case target.GetResourceVersion() != w.target.GetResourceVersion():
		return stale("the target has changed")
	}
	binding, err := w.bindingOf(target)
	if err != nil {
		return err
	}
	if !binding.IsStaleFor(w.policyRef.GetUid()) {
		return refused("this policy has not marked the target Stale")
	}
	spec, err := w.livePolicy(ctx)
	if err != nil {
		return err
	}
	nodes, err := w.nodesAnswering(ctx, binding, spec)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		info := node.Status.NodeInfo
		machine := policy.MachineID{SystemUUID: info.SystemUUID, ProviderID: node.Spec.ProviderID, MachineID: info.MachineID}
		if !spec.DeleteIfReplaced || !binding.IsReplacedBy(string(node.UID), machine) {
			return stale("node %s exists", node.Name)
		}
	}

	options := deletionOf(target)
	if w.kind == (schema.GroupKind{Kind: "Pod"}) && len(nodes) == 0 {
		options.GracePeriodSeconds = new(int64) // No kubelet is left to end a graceful one.
	}
	if spec.DeleteClaim {
		if err := w.deleteClaim(ctx, target); err != nil {
			return err
		}
	}
	return w.targets.Delete(ctx, target.GetName(), options)
}

func (w *cleanupWrite) bindingOf(target *unstructured.Unstructured) (*policy.Binding, error) {
	text, found := target.GetAnnotations()[w.annotation()]
	if !found {
		return nil, refused("the target was never bound to a node")
	}
	binding, err := policy.ParseBinding(text)
	if err != nil {
		return nil, refused("cannot use the target's record: %v", err)
	}
	if binding.TargetUID != string(target.GetUID()) {
		return nil, refused("the target's record was copied from another object")
	}
	return binding, nil
}

// deletionOf deletes this very version of an object, and leaves its dependents to the garbage collector.
func deletionOf(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
}

// deleteClaim goes before the volume's delete, because nothing would try it again afterwards.
func (w *cleanupWrite) deleteClaim(ctx context.Context, volume *unstructured.Unstructured) error {
	claimRef := func(field string) string {
		value, _, _ := unstructured.NestedString(volume.Object, "spec", "claimRef", field)
		return value
	}
	if claimRef("uid") == "" {
		return nil // Not bound, or only reserved for a claim to come.
	}
	claims := w.cluster.PersistentVolumeClaims(claimRef("namespace"))
	claim, err := claims.Get(ctx, claimRef("name"), metav1.GetOptions{})
	switch {
	case isAbsent(err, claimRef("name")):
		return nil
	case err != nil:
		return unanswered("reading the claim", err)
	case claim.UID != types.UID(claimRef("uid")) || claim.Spec.VolumeName != volume.GetName() || claim.DeletionTimestamp != nil:
		return nil
	}
	// The claim stays if the volume has changed, or if admission protects it.
	rehearsal := deletionOf(volume)
	rehearsal.DryRun = []string{metav1.DryRunAll}
	if err := w.targets.Delete(ctx, volume.GetName(), rehearsal); err != nil {
		return err
	}
	if err := claims.Delete(ctx, claim.Name, deletionOf(claim)); err != nil && !isAbsent(err, claim.Name) {
		return unanswered("deleting the claim", err)
	}
	return nil
}

// nodesAnswering reads the Nodes that have a binding's name or, where the policy goes by that, its hostname.
func (w *cleanupWrite) nodesAnswering(ctx context.Context, binding *policy.Binding, spec *policy.CleanupPolicySpec) ([]corev1.Node, error) {
	var nodes []corev1.Node
	if spec.Hostname != "" {
		selector, err := labels.ValidatedSelectorFromSet(labels.Set{corev1.LabelHostname: binding.Hostname})
		if err != nil || binding.Hostname == "" {
			return nil, refused("the target's record has no valid hostname")
		}
		list, err := w.cluster.Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
		if err != nil {
			return nil, unanswered("checking the node", err)
		}
		nodes = list.Items
	}
	node, err := w.cluster.Nodes().Get(ctx, binding.Node, metav1.GetOptions{})
	switch {
	case err == nil:
		nodes = append(nodes, *node)
	case !isAbsent(err, binding.Node):
		return nil, unanswered("checking the node", err)
	}
	return nodes, nil
}

// isAbsent tells the API server's own word that an object does not exist from any other 404, such as a proxy's.
func isAbsent(err error, name string) bool {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && answer.Status().Reason == metav1.StatusReasonNotFound && !apierrors.IsUnexpectedServerError(err) &&
		answer.Status().Details != nil && answer.Status().Details.Name == name
}

// unanswered keeps a 404 that proves nothing from being taken to mean that the target is gone.
func unanswered(doing string, err error) error {
	if apierrors.IsNotFound(err) {
		return errors.New(doing + ": " + err.Error())
	}
	return fmt.Errorf("%s: %w", doing, err)
}
