package node

import (
	"maps"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// hardwareKeys returns the labels that a rule selects on and that come from hardware.
func (e *Evaluation) hardwareKeys(rule *Rule) []string {
	var keys []string
	for i := range rule.selector {
		if key := rule.selector[i].Key(); e.rules.hardwareLabels[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

// selectedBeforeHardwareLoss reports whether a gate would still select the node, had lost hardware not taken labels with it.
func (e *Evaluation) selectedBeforeHardwareLoss(rule *Rule, lastMatch *ownership.LastMatch) bool {
	keys := e.hardwareKeys(rule)
	lost, earlier := len(e.decision.Missing) > 0, e.Node.GetLabels()
	if lastMatch != nil {
		lost, earlier = lost || !e.hardwareKnown() || e.Machine.Health < lastMatch.Health, lastMatch.Labels
	}
	if len(keys) == 0 || !lost {
		return false
	}
	restored := maps.Clone(e.labels)
	for _, key := range keys {
		delete(restored, key)
	}
	maps.Copy(restored, pick(earlier, keys))
	return rule.matches(restored)
}

// nextLastMatch returns what keptDespiteLoss will need of a node that the gate selects now.
func (e *Evaluation) nextLastMatch(rule *Rule, lastMatch *ownership.LastMatch) *ownership.LastMatch {
	keys := e.hardwareKeys(rule)
	switch {
	case len(keys) == 0 && !e.rules.labelRulesIncomplete():
		return nil
	case len(keys) == 0 || !e.hardwareKnown():
		return lastMatch
	case rule.matches(e.labels):
		next := &ownership.LastMatch{Labels: pick(e.labels, keys), Health: e.Machine.Health}
		if lastMatch != nil {
			next.Health = max(next.Health, lastMatch.Health)
		}
		return next
	case lastMatch == nil:
		return &ownership.LastMatch{Labels: pick(e.Node.GetLabels(), keys), Health: e.Machine.Health}
	default:
		return lastMatch
	}
}

// pick returns nil, and not an empty map, so that the result equals itself read back from a record.
func pick(values map[string]string, keys []string) (picked map[string]string) {
	for _, key := range keys {
		if value, found := values[key]; found {
			picked = withEntry(picked, key, value)
		}
	}
	return picked
}
