package node

import (
	"maps"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// hardwareKeys returns the labels in a rule's selector that a label rule derives from hardware.
func (e *Evaluation) hardwareKeys(rule *Rule) []string {
	var keys []string
	for i := range rule.selector {
		if key := rule.selector[i].Key(); e.rules.hardwareLabels[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

// selectedBeforeHardwareLoss reports whether a gate's selector stopped matching only because hardware was lost.
//
// A gate may select on a label such as "has a GPU". When the GPU fails, the label goes, and without this check the node
// would leave the gate at the very moment when the gate should close.
func (e *Evaluation) selectedBeforeHardwareLoss(rule *Rule, lastMatch *ownership.LastMatch) bool {
	keys := e.hardwareKeys(rule)
	lost, earlier := e.hardware.hasLoss(), e.Node.GetLabels()
	if lastMatch != nil {
		// A device that cannot be seen may still have the loss that took the label away.
		unseen := !e.hardwareKnown() || len(e.hardware.Compared.Unreadable)+len(e.hardware.Compared.HandedOver) > 0
		lost, earlier = lost || unseen || lastMatch.Lost, lastMatch.Labels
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

// nextLastMatch returns the LastMatch to record for a node that the gate selects now, which selectedBeforeHardwareLoss
// reads in later decisions.
func (e *Evaluation) nextLastMatch(rule *Rule, lastMatch *ownership.LastMatch) *ownership.LastMatch {
	keys := e.hardwareKeys(rule)
	switch {
	case len(keys) == 0 && !e.rules.labelRulesIncomplete():
		return nil
	case len(keys) == 0 || !e.hardwareKnown():
		return lastMatch
	case rule.matches(e.labels):
		return &ownership.LastMatch{Labels: pick(e.labels, keys)}
	case lastMatch == nil:
		return &ownership.LastMatch{Labels: pick(e.Node.GetLabels(), keys)}
	default:
		return lastMatch
	}
}

// pick returns the entries that have one of the given keys. If there are none it returns nil and not an empty map, so
// that the result is still equal when it is read back from the record's JSON.
func pick(values map[string]string, keys []string) (picked map[string]string) {
	for _, key := range keys {
		if value, found := values[key]; found {
			picked = withEntry(picked, key, value)
		}
	}
	return picked
}
