package executor

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// nodeWrite is a NodeAction under way.
type nodeWrite struct {
	*Executor

	action *pb.NodeAction
	// version and taints are the Node's, as last seen.
	version string
	taints  []corev1.Taint
	// done counts the steps that have been applied.
	done int
}

// applyNode sends each step as one patch, conditional on the version last seen.
// Nothing is read unless a patch meets a conflict.
func (e *Executor) applyNode(ctx context.Context, action *pb.NodeAction) (string, error) {
	if err := e.checkNodeAction(action); err != nil {
		return "", err
	}
	w := nodeWrite{Executor: e, action: action, version: action.GetResourceVersion(), taints: kube.TaintsFromProto(action.GetTaints())}
	for ; w.done < len(action.GetSteps()); w.done++ {
		if err := retryOnConflict(ctx, func() error { return w.patch(ctx) }, func() error { return w.reread(ctx) }); err != nil {
			return w.version, err
		}
	}
	return w.version, nil
}

func (w *nodeWrite) patch(ctx context.Context) error {
	step := w.action.GetSteps()[w.done]
	node, err := w.cluster.PatchNode(ctx, kube.NodePatch{
		Name: w.action.GetName(), UID: w.action.GetUid(), ResourceVersion: w.version, Taints: w.taints, Changes: step.GetChanges(),
		FieldManager: fieldManager, Timeout: kube.PatchTimeout,
	})
	if isOtherUID(err) {
		return errGone
	}
	if err != nil {
		return err
	}
	w.version, w.taints = node.ResourceVersion, node.Spec.Taints
	// If a mutating webhook drops a change and we reported success, the planner would send it again in a tight loop.
	if lost, found := firstMismatch(node, factsAfter(step)); found {
		return refused("admission undid the change to %s", lost)
	}
	return nil
}

// reread fetches the Node after a conflict. It returns nil if the action still holds, and the patch can be sent again.
func (w *nodeWrite) reread(ctx context.Context) error {
	node, err := w.cluster.Nodes().Get(ctx, w.action.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	if string(node.UID) != w.action.GetUid() {
		return errGone
	}
	w.version, w.taints = node.ResourceVersion, node.Spec.Taints

	changed, found := firstMismatch(node, expectedFacts(w.action, w.done))
	if !found && !w.action.GetReliesOnWholeNode() {
		return nil
	}
	if _, differs := firstMismatch(node, factsAfter(w.action.GetSteps()...)); !differs && w.done == 0 {
		return errUnchanged
	}
	if !found {
		return stale("the node has changed")
	}
	return stale("%s has changed", changed)
}

// isOtherUID recognises the API server's answer to a patch that names another object's UID.
func isOtherUID(err error) bool {
	var answer interface{ Status() metav1.Status }
	if !errors.As(err, &answer) || answer.Status().Details == nil {
		return false
	}
	return slices.ContainsFunc(answer.Status().Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" })
}
