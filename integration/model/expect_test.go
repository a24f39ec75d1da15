package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// expectation is what the guarantees make of one Node, under one view.
type expectation struct {
	view

	node  *node
	state *state
	// slotFree is set when every wait is over, and says whether a gate with a maxUnavailable has a free slot.
	slotFree func(rule) bool
	// allowed has the values that each key may have. Any other key must stay as it is.
	allowed map[string][]string
	// pendingLabels has the absent labels that a rule may yet set.
	pendingLabels []string
}

func expect(v view, n *node, s *state, slotFree func(rule) bool) *expectation {
	e := &expectation{view: v, node: n, state: s, slotFree: slotFree, allowed: map[string][]string{}}
	if s.damaged {
		for _, key := range []string{firstTaint, secondTaint} {
			e.allowed[key] = e.resolveTaintWithoutRecord(key)
		}
		return e
	}
	for _, key := range []string{gpuLabel, tierLabel} {
		e.allowed[key] = []string{e.resolve(key, v.labelRules)}
	}
	for _, key := range []string{poolResource, poolList} {
		e.allowed[key] = []string{e.resolve(key, v.pools)}
	}
	for _, key := range []string{firstTaint, secondTaint} {
		e.allowed[key] = e.resolveTaint(key)
	}
	return e
}

func (e *expectation) values(key string) []string {
	if allowed, found := e.allowed[key]; found {
		return allowed
	}
	return []string{e.state.value(key)}
}

func (e *expectation) allows(key, value string) bool { return slices.Contains(e.values(key), value) }

// known is guarantee 2.
func (e *expectation) known() bool { return e.hardware.complete && e.hardware.boot == e.state.boot }

func (e *expectation) selects(r rule) (selected, uncertain bool) {
	return r.selector == "" || e.allows(r.selector, "true"), slices.Contains(e.pendingLabels, r.selector)
}

func (e *expectation) awaitsSuccessor(key string) bool {
	return slices.ContainsFunc(e.recentlyDeleted, func(id string) bool { return e.state.owns(id, key) })
}

// resolve is guarantees 4 and 8 for a label, an annotation or a resource. The rules come oldest first.
func (e *expectation) resolve(key string, rules []rule) string {
	live, mayBeWanted, result := e.state.value(key), false, ""
	if slices.Contains(e.withheld, key) {
		return live
	}
	for _, r := range rules {
		value, decided := e.wish(r, key)
		outranked := value != absent && slices.ContainsFunc(r.keys(), func(key string) bool { return e.isOutranked(r, key, rules) })
		decided = decided && (!outranked || r.kind != v1alpha1.KindDevicePool)
		if !decided && !r.dryRun && slices.Contains(r.keys(), key) {
			mayBeWanted = true
		}
		switch {
		case result != "":
		case (r.dryRun || !decided) && e.state.owns(r.id(), key):
			result = live
		case !r.dryRun && decided && !outranked && value != absent && (!e.isForeign(key) || r.takeOver && (!r.overridable || value == live)):
			result = value
		}
	}
	switch {
	case result != "":
	case mayBeWanted || e.isForeign(key) || e.awaitsSuccessor(key):
		result = live
	default:
		result = absent
	}
	if result == absent && mayBeWanted {
		e.pendingLabels = append(e.pendingLabels, key)
	}
	return result
}

// isOutranked reports whether a key is another party's, and the oldest rule that wants it wants another value.
func (e *expectation) isOutranked(r rule, key string, rules []rule) bool {
	own, _ := e.wish(r, key)
	for _, older := range rules {
		if value, _ := e.wish(older, key); !older.dryRun && value != "" && value != absent {
			return e.isForeign(key) && value != own
		}
	}
	return false
}

func (e *expectation) isForeign(key string) bool { return e.state.has(key) && !e.state.isOurs(key) }

// wish is the value that a label rule or a pool gives a key, if it can tell.
func (e *expectation) wish(r rule, key string) (value string, decided bool) {
	selected, uncertain := e.selects(r)
	_, recorded := e.state.record.Rules[r.id()]
	h := e.hardware
	switch {
	case uncertain, r.expression == uncompilable && (selected || recorded):
		return "", false
	case !selected:
		return absent, true
	case r.expression != always && !e.known(), r.expression == secondGPU && h.gpus < 2:
		return "", false
	case !slices.Contains(r.keys(), key), r.expression == hasGPU && h.gpus == 0, r.expression == isNIC && len(e.poolDevices(r)) == 0:
		return absent, true
	case r.kind == v1alpha1.KindDevicePool:
		// A pool publishes all of its keys or none.
		return poolValue(key, e.poolDevices(r)), r.takeOver || !slices.ContainsFunc(r.keys(), e.isForeign)
	case r.expression == gpuCount:
		return strconv.Itoa(h.gpus), true
	case r.expression == secondGPU:
		return "10de", true
	default:
		return "true", true
	}
}

// poolDevices returns the NICs that a pool must publish. Those that it has published come first, and one that a pod holds counts only then.
func (e *expectation) poolDevices(pool rule) []string {
	published := e.state.record.Rules[pool.id()].Devices
	for id, entry := range e.state.record.Rules {
		if e.state.owns(id, poolResource) && entry.Devices != nil {
			published = entry.Devices
		}
	}
	var kept, spare []string
	for i := range e.hardware.nics {
		if address := nicAddress(i); slices.Contains(published, address) {
			kept = append(kept, address)
		} else if i > 0 || !e.hardware.handedOver {
			spare = append(spare, address)
		}
	}
	chosen := slices.Concat(kept, spare)
	if pool.limit > 0 {
		chosen = chosen[:min(len(chosen), pool.limit)]
	}
	slices.Sort(chosen)
	return chosen
}

func poolValue(key string, addresses []string) string {
	if key == poolResource {
		return strconv.Itoa(len(addresses))
	}
	entries := make([]string, len(addresses))
	for i, address := range addresses {
		entries[i] = fmt.Sprintf(`{"pciAddress":%q}`, address)
	}
	return "[" + strings.Join(entries, ",") + "]"
}
