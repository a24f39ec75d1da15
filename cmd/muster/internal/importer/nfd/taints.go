package nfd

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
)

var taintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}

// gates returns a ReadinessRule for each taint that this rule is the last to name. The gate is closed wherever any rule
// with that taint matches.
func (c *converter) gates(r *evaluated) []*v1alpha1.ReadinessRuleSpec {
	var specs []*v1alpha1.ReadinessRuleSpec
	for i, taint := range r.source.Taints {
		if !slices.Contains(taintEffects, taint.Effect) {
			r.note("taint %s is dropped, as NFD refuses it too: %q is not an effect", taint.Key, taint.Effect)
			continue
		}
		same := func(other corev1.Taint) bool { return taint.MatchTaint(&other) }
		if !r.admits(pb.Field_FIELD_TAINT, taint.Key, taint.Key) || slices.ContainsFunc(r.source.Taints[i+1:], same) {
			continue
		}
		tainted, last := never, r
		for _, other := range c.rules {
			for _, given := range other.source.Taints {
				if !same(given) {
					continue
				}
				if last = other; given.Value == taint.Value {
					tainted = or(tainted, other.matches)
				} else {
					tainted = or(tainted, and(other.matches, gap("a gate gives taint %s one value, and the rules give it several", taint.Key)))
				}
			}
		}
		if last != r {
			r.note("taint %s is in the gate made from rule %q, which has it too", taint.Key, last.source.Name)
		} else if tainted != never {
			specs = append(specs, r.gate(taint, tainted))
		}
	}
	return specs
}

func (r *evaluated) gate(taint corev1.Taint, tainted *condition) *v1alpha1.ReadinessRuleSpec {
	// A gap must leave the gate open, so it is the condition for the taint that has to hold on fewer nodes.
	open := not(tainted)
	check := open.format(style{final: true, wrap: true, negated: true})
	if _, err := expr.Compile(check, expr.NodeScope, expr.Bool); err != nil {
		check, open = "true", gap("its CEL would be refused: %v", err)
	}
	r.gaps = appendNew(r.gaps, open.gaps...)
	r.note("NFD sets taints only with enableTaints, which is off by default; leave out the gate if yours did not")
	r.note("unlike NFD, a gate taints a new node until its probe reports, and at most maxUnavailable of the nodes in use; set that to 100%% for no cap")
	return &v1alpha1.ReadinessRuleSpec{
		Checks: []v1alpha1.Check{{Name: "does-not-match", Expression: v1alpha1.Expression(check)}},
		Taint:  v1alpha1.Taint{Key: v1alpha1.Key(taint.Key), Value: taint.Value, Effect: taint.Effect},
	}
}
