package plan

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// newTaint is a taint that the policies introduce, and that keeps pods off nodes.
type newTaint struct {
	taint corev1.Taint
	// nodes are the nodes that would get the taint now.
	nodes []string
	// selector is set instead of nodes for a new gate that every node passes today. It matches the nodes that could fail
	// the gate later.
	selector labels.Selector
}

// findNewTaints returns the taints that the plan adds, and those of new gates that taint no node yet. The latter matter
// because a gate that waits for a driver passes on a healthy fleet, and yet may keep the driver's pod off every node
// that joins.
func findNewTaints(plan *pb.NodePlan, saved *pb.RuleSet, request *pb.PlanRequest) (taints []newTaint) {
	// A gate may add NoSchedule now and NoExecute later, so each of a rule's taints is noted on its own.
	type ruleTaint struct{ rule, taint string }
	added := map[ruleTaint]bool{}
	for _, group := range plan.GetChanges() {
		if change := group.GetChange(); change.GetField() == pb.Field_FIELD_TAINT && change.To != nil {
			key, effect := ownership.SplitTaintID(change.GetKey())
			taints = append(taints, newTaint{taint: corev1.Taint{Key: key, Value: change.GetTo(), Effect: corev1.TaintEffect(effect)}, nodes: group.GetNodes()})
			added[ruleTaint{change.GetRule(), change.GetKey()}] = true
		}
	}
	taintOf := func(gate v1alpha1.ReadinessRuleSpec) corev1.Taint {
		return corev1.Taint{Key: string(gate.Taint.Key), Value: gate.Taint.Value, Effect: gate.Taint.Effect}
	}
	before, after := specs[v1alpha1.ReadinessRuleSpec](v1alpha1.KindReadinessRule, saved, request)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		gate := after[name]
		selector, err := metav1.LabelSelectorAsSelector(cmp.Or(gate.NodeSelector, &metav1.LabelSelector{}))
		isNew := before[name].DryRun || taintOf(before[name]) != taintOf(gate)
		own := ruleTaint{ownership.RuleID(v1alpha1.KindReadinessRule, name), ownership.TaintID(string(gate.Taint.Key), string(gate.Taint.Effect))}
		if err == nil && isNew && !added[own] {
			taints = append(taints, newTaint{taint: taintOf(gate), selector: selector})
		}
	}
	return slices.DeleteFunc(taints, func(t newTaint) bool { return t.taint.Effect == corev1.TaintEffectPreferNoSchedule })
}

// affectedNodes lists the nodes that would get the taint, now or later.
func (t newTaint) affectedNodes(fleet map[string]*corev1.Node) []string {
	if t.selector == nil {
		return t.nodes
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fleet)), func(name string) bool { return !t.selector.Matches(labels.Set(fleet[name].Labels)) })
}
