package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// delete checks again everything that the planner decided on, except that the wait is over.
// It reads the Node late, because that is the likeliest to change.
func (w *cleanupWrite) delete(ctx context.Context, step *pb.CleanupAction_Delete) error {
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
	grant, err := w.liveGrant(ctx)
	if err != nil {
		return err
	}
	if objector, err := w.objectingPolicy(ctx, target, step.GetAgreedPolicies()); err != nil {
		return err
	} else if objector != "" {
		return stale("CleanupPolicy %s has bound the target too, and has not agreed", objector)
	}
	use, err := w.readUse(ctx, target)
	if err != nil {
		return err
	}
	nodes, err := w.nodesAnswering(ctx, binding, grant)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if !grant.IfReplaced {
			return stale("node %s exists", node.Name)
		}
		// Another policy may have bound the target to this very machine, and agreed only because the planner has not seen it return.
		for _, each := range append(agreedBindings(target, step.GetAgreedPolicies(), node.Name), binding) {
			if err := w.checkReplaced(ctx, each, &node); err != nil {
				return err
			}
		}
	}
	if err := w.checkUnused(ctx, use, binding, nodes); err != nil {
		return err
	}

	options := deletionOf(target)
	if w.kind == (schema.GroupKind{Kind: "Pod"}) && len(nodes) == 0 {
		options.GracePeriodSeconds = new(int64) // No kubelet is left to end a graceful one.
	}
	if grant.WithClaim {
		if err := w.deleteClaim(ctx, target, use.claim); err != nil {
			return err
		}
	}
	return w.targets.Delete(ctx, target.GetName(), options)
}

// objectingPolicy names another policy that has a record on an object and is not among the agreed ones in its present version, if there is one.
func (w *cleanupWrite) objectingPolicy(ctx context.Context, object metav1.Object, agreed []*pb.ObjectRef) (string, error) {
	others, _ := ownership.OtherBindings(object, w.policyRef.GetName())
	for _, name := range others {
		live, err := w.livePolicy(ctx, name)
		if err != nil {
			return "", err
		}
		isLive := func(ref *pb.ObjectRef) bool {
			return ref.GetUid() == string(live.GetUID()) && ref.GetGeneration() == live.GetGeneration()
		}
		if live != nil && !slices.ContainsFunc(agreed, isLive) {
			return name, nil
		}
	}
	return "", nil
}

// agreedBindings returns the records in which the agreed policies have bound a target to the named node.
func agreedBindings(target metav1.Object, agreed []*pb.ObjectRef, node string) (bindings []*ownership.Binding) {
	for _, policy := range agreed {
		binding, err := ownership.ParseBinding(target.GetAnnotations()[ownership.BindingPrefix+policy.GetName()])
		if err == nil && binding.TargetUID == string(target.GetUID()) && binding.Node == node {
			bindings = append(bindings, binding)
		}
	}
	return bindings
}

// checkReplaced makes sure that a Node is on another machine than the binding's.
func (w *cleanupWrite) checkReplaced(ctx context.Context, binding *ownership.Binding, node *corev1.Node) error {
	info := node.Status.NodeInfo
	machine := ownership.MachineID{SystemUUID: info.SystemUUID, ProviderID: node.Spec.ProviderID, MachineID: info.MachineID}
	if binding.IsReplacedBy(string(node.UID), machine, false) {
		return nil
	}
	if binding.IsReplacedBy(string(node.UID), machine, true) {
		// Only the machineID matches, which counts unless another Node has it too.
		errShared := errors.New("shared")
		err := kube.EachItem(ctx, w.cluster.Nodes().List, smallPages, func(other *corev1.Node) error {
			if other.Name != node.Name && strings.EqualFold(other.Status.NodeInfo.MachineID, info.MachineID) {
				return errShared
			}
			return nil
		})
		if errors.Is(err, errShared) {
			return nil
		} else if err != nil {
			return unanswered("looking for other nodes with that machineID", err)
		}
	}
	return stale("node %s exists", node.Name)
}

// smallPages keeps few objects in memory while a guard reads a whole collection.
var smallPages = kube.Listing{PageSize: 100}

func (w *cleanupWrite) bindingOf(target *unstructured.Unstructured) (*ownership.Binding, error) {
	text, found := target.GetAnnotations()[w.annotation()]
	if !found {
		return nil, refused("the target was never bound to a node")
	}
	binding, err := ownership.ParseBinding(text)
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

// nodesAnswering reads the Nodes that have a binding's name or, where the policy goes by that, its hostname.
func (w *cleanupWrite) nodesAnswering(ctx context.Context, binding *ownership.Binding, grant ownership.CleanupGrant) ([]corev1.Node, error) {
	var nodes []corev1.Node
	if grant.ByHostname {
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
