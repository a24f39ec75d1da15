package node

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// selects reports whether a rule selects the node. It sets uncertain if the answer depends on a label that is not
// decided yet.
func (e *Evaluation) selects(rule *Rule) (selected, uncertain bool) {
	if rule.badSelector {
		return false, false
	}
	selected, possible := true, true
	for i := range rule.selector {
		requirement := &rule.selector[i]
		matches, undecided := requirement.Matches(e.labels), slices.Contains(e.pendingLabels, requirement.Key())
		selected, possible, uncertain = selected && matches, possible && (matches || undecided), uncertain || undecided
	}
	if !selected && e.leftDuringChange(rule) {
		return true, false
	}
	if !selected && rule.IsGate() {
		switch lastMatch := e.inheritedState(rule).LastMatch; {
		case e.selectedBeforeHardwareLoss(rule, lastMatch):
			return true, false
		case lastMatch != nil && e.rules.labelRulesIncomplete():
			// Without all of the label rules, we cannot tell which labels come from hardware.
			return false, true
		}
	}
	return selected, uncertain && possible
}

func (r *Rule) matches(set labels.Set) bool {
	return !slices.ContainsFunc(r.selector, func(requirement labels.Requirement) bool { return !requirement.Matches(set) })
}

// Selects reports whether the rule's selector matches a node's labels.
func (r *Rule) Selects(labels map[string]string) bool { return !r.badSelector && r.matches(labels) }

// SelectsEveryNode reports whether the rule's selector is absent or empty.
func (r *Rule) SelectsEveryNode() bool { return !r.badSelector && len(r.selector) == 0 }
