package edit

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// checkCloses returns an error if closing the gate would not taint the node, because the user is
// relying on it to keep pods off.
func (c *cluster) checkCloses(ctx context.Context, gate *v1alpha1.ReadinessRule, name string) error {
	if gate.Spec.DryRun {
		return fmt.Errorf("%s is a dry run, so it cannot close %s", gate.Name, name)
	}
	if gate.Spec.NodeSelector == nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(gate.Spec.NodeSelector)
	if err != nil {
		return err
	}
	node, err := c.client.Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	// A gate still applies to a node that lost the selected label by losing hardware. Only the node's record shows that.
	owned, _ := ownership.ParseRecord(node.Annotations[ownership.RecordAnnotation]) // If the record cannot be read, the labels decide.
	if _, kept := owned.Rules[ownership.RuleID(v1alpha1.KindReadinessRule, gate.Name)]; !kept && !selector.Matches(labels.Set(node.Labels)) {
		return fmt.Errorf("%s does not select %s, so it cannot close it", gate.Name, name)
	}
	return nil
}
