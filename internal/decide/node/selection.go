package node

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// selects reports whether a rule selects the node, and whether that hangs on a label that is not known yet.
func (p *Evaluation) selects(rule *Rule) (selected, unsure bool) {
	if rule.badSelector {
		return false, false
	}
	selected, possible := true, true
	for i := range rule.selector {
		requirement := &rule.selector[i]
		matches, undecided := requirement.Matches(p.labels), slices.Contains(p.unsure, requirement.Key())
		selected, possible, unsure = selected && matches, possible && (matches || undecided), unsure || undecided
	}
	if !selected && rule.IsGate() {
		switch basis := p.inherited(rule).LastMatch; {
		case p.keptDespiteLoss(rule, basis):
			return true, false
		case basis != nil && p.rules.labelRulesInDoubt():
			return false, true // Which labels come from hardware is not known.
		}
	}
	return selected, unsure && possible
}

func (r *Rule) matches(set labels.Set) bool {
	return !slices.ContainsFunc(r.selector, func(requirement labels.Requirement) bool { return !requirement.Matches(set) })
}

// hardwareKeys returns the labels that a rule selects on and that come from hardware.
func (p *Evaluation) hardwareKeys(rule *Rule) []string {
	var keys []string
	for i := range rule.selector {
		if key := rule.selector[i].Key(); p.rules.hardwareLabels[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

// keptDespiteLoss reports whether a gate would still select the node, had lost hardware not taken labels with it.
func (p *Evaluation) keptDespiteLoss(rule *Rule, basis *ownership.LastMatch) bool {
	keys := p.hardwareKeys(rule)
	lost, earlier := len(p.decision.Missing) > 0, p.Node.GetLabels()
	if basis != nil {
		lost, earlier = lost || !p.hardwareKnown() || p.Machine.Health < basis.Health, basis.Labels
	}
	if len(keys) == 0 || !lost {
		return false
	}
	restored := maps.Clone(p.labels)
	for _, key := range keys {
		delete(restored, key)
	}
	maps.Copy(restored, pick(earlier, keys))
	return rule.matches(restored)
}

// nextBasis returns what keptDespiteLoss will need of a node that the gate selects now.
func (p *Evaluation) nextBasis(rule *Rule, basis *ownership.LastMatch) *ownership.LastMatch {
	keys := p.hardwareKeys(rule)
	switch {
	case len(keys) == 0 && !p.rules.labelRulesInDoubt():
		return nil
	case len(keys) == 0 || !p.hardwareKnown():
		return basis
	case rule.matches(p.labels):
		next := &ownership.LastMatch{Labels: pick(p.labels, keys), Health: p.Machine.Health}
		if basis != nil {
			next.Health = max(next.Health, basis.Health)
		}
		return next
	case basis == nil:
		return &ownership.LastMatch{Labels: pick(p.Node.GetLabels(), keys), Health: p.Machine.Health}
	default:
		return basis
	}
}

// pick returns nil, and not an empty map, so that the result equals itself read back from a record.
func pick(values map[string]string, keys []string) (picked map[string]string) {
	for _, key := range keys {
		if value, found := values[key]; found {
			picked = with(picked, key, value)
		}
	}
	return picked
}

// with sets a key in a map that may be nil.
func with[K comparable, V any](values map[K]V, key K, value V) map[K]V {
	if values == nil {
		values = map[K]V{}
	}
	values[key] = value
	return values
}
