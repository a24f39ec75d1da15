package edit

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// findGate reads a ReadinessRule in order to catch a misspelt name, whose override would do nothing.
// If the user may not read rules it returns nil and no error, and the override goes ahead unchecked.
func (c *cluster) findGate(ctx context.Context, rule string) (*v1alpha1.ReadinessRule, error) {
	object, err := c.client.Resource(v1alpha1.KindReadinessRule.Resource()).Get(ctx, rule, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no ReadinessRule %q; `kubectl get readinessrules` lists them", rule)
	case apierrors.IsForbidden(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return v1alpha1.Decode[v1alpha1.ReadinessRule](object)
}

// checkOverride returns an error if the planner would not do what an override asks, because the user is relying on it.
func (c *cluster) checkOverride(ctx context.Context, name, rule string, state ownership.GateState) error {
	gate, err := c.findGate(ctx, rule)
	if err != nil {
		return err
	}
	node, err := c.client.Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	closing := state == ownership.GateClosed
	record, err := recordOf(node)
	switch {
	case err != nil && !closing:
		return fmt.Errorf("the record of %s is damaged, so no gate can open it %s: %w", name, untilRepaired, err)
	case gate == nil:
		return nil
	case gate.Status.ObservedGeneration == gate.Generation && meta.IsStatusConditionFalse(gate.Status.Conditions, v1alpha1.ConditionReady):
		return fmt.Errorf("%s does not compile, so its taints are frozen and it reads no override; its status says why", rule)
	case gate.Spec.DryRun && closing:
		return fmt.Errorf("%s is a dry run, so it cannot close %s", rule, name)
	}
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(gate.Spec.NodeSelector, &metav1.LabelSelector{}))
	if err != nil || selector.Matches(labels.Set(node.Labels)) {
		return err
	}
	// A gate still applies to a node that lost the selected label by losing hardware. Only the node's record shows that.
	id := ownership.RuleID(v1alpha1.KindReadinessRule, rule)
	switch entry, recorded := record.Rules[id]; {
	case closing && !recorded:
		return fmt.Errorf("%s does not select %s, so it cannot close it", rule, name)
	case !closing && len(entry.Keys) > 0 && entry.Gate.LastMatch == nil:
		return fmt.Errorf("%s no longer selects %s, so an override cannot lift its taint; if the taint is held, `muster approve %s` releases it", rule, name, id)
	default:
		return nil
	}
}
