package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// wrongNode is the liveness half of guarantee 11. Each key is as its rule wants, unless a limit that has been passed holds
// it back and the rule's status says so.
func (f *fleet) wrongNode() error {
	for _, a := range f.accounts {
		v := a.versions.now()
		held, awaitingSlot, err := f.heldBack(a)
		if err = cmp.Or(err, f.wrongHold(a, held), f.wrongCap(v, awaitingSlot)); err != nil {
			return fmt.Errorf("guarantee 11: %s, which is %s: %w", v.id(), v.fate, err)
		}
	}
	return nil
}

// heldBack returns the nodes that are due a removal, and counts those that a gate has yet to close. Any other difference
// from what the rule wants is ordinary work, and so an error.
func (f *fleet) heldBack(a *account) (held map[string]bool, awaitingSlot int, err error) {
	v := a.versions.now()
	if v.fate == deleted && f.disturbedSince(a.versions.changedAt()) {
		v.fate = missing
	}
	held = map[string]bool{}
	for name, live := range f.objects["nodes"] {
		s, h := stateOf(live), f.nodes[name].reports.now()
		if listed := strings.Count(s.value(poolList), "pciAddress"); strconv.Itoa(listed) != cmp.Or(s.values[poolResource], "0") {
			return nil, 0, fmt.Errorf("node %s lists %d devices, and its resource is %s", name, listed, s.value(poolResource))
		}
		for _, key := range watchedKeys[v.kind] {
			wanted := v.wants(s, key, h)
			switch foreign := s.watched(key) != absent && !v.carries(s, key); {
			case key == closedKey && v.fate == present && wanted != absent && !s.has(v.key):
				awaitingSlot++
			case wanted == s.watched(key), foreign && (key != closedKey || v.fate != present || !v.selects(s)):
			case v.isRemoval(s, key, h):
				held[name] = true
			default:
				return nil, 0, fmt.Errorf("%s on node %s is %q, and must be %q", key, name, s.watched(key), wanted)
			}
		}
	}
	return held, awaitingSlot, nil
}

func (f *fleet) wrongHold(a *account, held map[string]bool) error {
	v, names := a.versions.now(), slices.Sorted(maps.Keys(held))
	if len(held) > 0 && len(a.mayCount) <= v.removalLimit() {
		return fmt.Errorf("the nodes %v are held within the limit of %d", names, v.removalLimit())
	}
	seen := a.approval
	if seen != nil && seen.given && a.versions.values[seen.version] == v && !f.disturbedSince(seen.lookedAt) &&
		slices.ContainsFunc(names, func(name string) bool { return seen.nodes[name] }) {
		return fmt.Errorf("the nodes %v are held after an approval", names)
	}
	if v.fate != present {
		return nil
	}
	status := f.statusOf(v.rule)
	switch hold := status.Hold; {
	case hold == nil && len(held) == 0:
		return errorIf(status.EditPending, "the status says that an edit is pending")
	case hold == nil || int(hold.Nodes) != len(held) || int(status.Nodes.Held) < len(held) || degradedBy(status) != "MaxRemovals":
		return fmt.Errorf("the nodes %v are held, and the status has %+v, %d held and Degraded by %q", names, hold, status.Nodes.Held, degradedBy(status))
	default:
		return errorIf(seen != nil && seen.given && seen.text == hold.Approval(), "the hold that was approved still stands")
	}
}

func (f *fleet) wrongCap(v version, awaitingSlot int) error {
	if awaitingSlot == 0 {
		return nil
	}
	selected := f.countNodes(func(_ *node, s *state) bool { return v.selects(s) })
	if closed := f.countNodes(func(_ *node, s *state) bool { return s.isClosed() }); closed+f.mayKeepSlots() < v.closingLimit(selected) {
		return fmt.Errorf("%d failing nodes lack the taint, though there is a free slot", awaitingSlot)
	}
	status := f.statusOf(v.rule)
	return errorIf(int(status.Nodes.Held) != awaitingSlot || degradedBy(status) != "MaxUnavailable", fmt.Sprintf("the status does not show %d nodes at the cap", awaitingSlot))
}

func (f *fleet) statusOf(r rule) v1alpha1.ReadinessRuleStatus {
	return decode[struct{ Status v1alpha1.ReadinessRuleStatus }](f.objects[r.kind.Resource().Resource][r.name].json).Status
}

// degradedBy returns the reason why a rule is Degraded, or nothing.
func degradedBy(status v1alpha1.ReadinessRuleStatus) string {
	if !meta.IsStatusConditionTrue(status.Conditions, "Degraded") {
		return ""
	}
	return meta.FindStatusCondition(status.Conditions, "Degraded").Reason
}

// settle waits until the cluster is right and no planner can believe anything but the truth. It then notes the holds,
// which from here on only their cause, an edit or an approval may end.
func (f *fleet) settle() {
	f.calm()
	f.sleep(max(0, time.Until(f.staleUntil)) + staleFor)
	f.calm()
	for _, a := range f.accounts {
		held, _, _ := f.heldBack(a)
		if a.approval != nil && a.approval.given && len(held) > 0 {
			a.lapsed = a.approval
		}
		if a.approval = nil; a.versions.now().fate == present {
			a.held = held
		}
		if len(held) == 0 {
			maps.DeleteFunc(a.mayCount, func(_ countedNode, c countedSince) bool { return !c.maybeSent || time.Since(c.lastDue) > longestWindow })
		}
	}
}
