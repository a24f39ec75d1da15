package edit

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// findGate catches a misspelt rule, whose override would do nothing. A caller who may not read rules gets nil, and goes ahead.
func (c *cluster) findGate(ctx context.Context, rule string) (*v1alpha1.ReadinessRule, error) {
	objects, err := dynamic.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	object, err := objects.Resource(v1alpha1.KindReadinessRule.Resource()).Get(ctx, rule, metav1.GetOptions{})
	var gate *v1alpha1.ReadinessRule
	switch {
	case apierrors.IsNotFound(err):
		err = fmt.Errorf("there is no ReadinessRule %q; `kubectl get readinessrules` lists them", rule)
	case apierrors.IsForbidden(err):
		err = nil
	case err == nil:
		gate = &v1alpha1.ReadinessRule{}
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, gate)
	}
	return gate, err
}

// checkCloses refuses a gate that would not taint the node: whoever closes one counts on pods being kept off.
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
	// A node stays in a gate when lost hardware takes the selected label away, and then only its record says so.
	owned, _ := ownership.ParseRecord(node.Annotations[ownership.RecordAnnotation]) // Without one, the labels decide.
	if _, kept := owned.Rules[ownership.RuleID(v1alpha1.KindReadinessRule, gate.Name)]; !kept && !selector.Matches(labels.Set(node.Labels)) {
		return fmt.Errorf("%s does not select %s, so it cannot close it", gate.Name, name)
	}
	return nil
}
