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

// barrier is a new taint that keeps pods off nodes.
type barrier struct {
	taint corev1.Taint
	// nodes are those that the plan taints.
	nodes []string
	// later is set instead for a new gate that every node passes today. It selects those that could fail it.
	later labels.Selector
}

// newBarriers counts a gate that taints nothing yet, because on a healthy fleet that is how a gate
// looks which would shut the driver out of every node that joins.
func newBarriers(plan *pb.NodePlan, saved *pb.RuleSet, request *pb.PlanRequest) (barriers []barrier) {
	tainting := map[string]bool{}
	for _, group := range plan.GetChanges() {
		if change := group.GetChange(); change.GetField() == pb.Field_FIELD_TAINT && change.To != nil {
			key, effect := ownership.SplitTaintID(change.GetKey())
			barriers = append(barriers, barrier{taint: corev1.Taint{Key: key, Value: change.GetTo(), Effect: corev1.TaintEffect(effect)}, nodes: group.GetNodes()})
			tainting[change.GetRule()] = true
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
		if err == nil && isNew && !tainting[ownership.RuleID(v1alpha1.KindReadinessRule, name)] {
			barriers = append(barriers, barrier{taint: taintOf(gate), later: selector})
		}
	}
	return slices.DeleteFunc(barriers, func(b barrier) bool { return b.taint.Effect == corev1.TaintEffectPreferNoSchedule })
}

// reaches lists the nodes that the barrier is, or could come to be, on.
func (b barrier) reaches(fleet map[string]*corev1.Node) []string {
	if b.later == nil {
		return b.nodes
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fleet)), func(name string) bool { return !b.later.Matches(labels.Set(fleet[name].Labels)) })
}
