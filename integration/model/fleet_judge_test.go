package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// judgeNode is the safety half of guarantee 11: what no write may do.
func (f *fleet) judgeNode(n *node, p write) {
	for _, a := range f.accounts {
		a.versions.forget(f.horizon)
		for _, key := range watchedKeys[a.versions.now().kind] {
			if a.versions.now().carries(p.before, key) && p.before.watched(key) != p.after.watched(key) {
				if err := f.checkChange(a, n, p, key); err != nil {
					f.failf("guarantee 11: node %s: %s of %s: %v", n.name, key, a.versions.now().id(), err)
				}
			}
		}
	}
	if err := f.checkClosing(n, p); err != nil {
		f.failf("guarantee 11: node %s: %v", n.name, err)
	}
	if !p.after.isClosed() {
		delete(f.slots, n.name)
	}
}

// checkChange accepts the change of a key that a rule had set, if some believable version of the rule may make it. It
// counts the change only if it is an unapproved removal under every such version.
func (f *fleet) checkChange(a *account, n *node, p write, key string) error {
	var removing []int
	for i := a.versions.oldest; i < len(a.versions.values); i++ {
		for _, h := range n.reports.believable() {
			switch v := a.versions.values[i]; {
			case v.wants(p.before, key, h) != p.after.watched(key):
			case !v.isRemoval(p.before, key, h):
				return nil
			default:
				removing = append(removing, i)
			}
		}
	}
	for _, seen := range []*approval{a.approval, a.lapsed} {
		if seen != nil && seen.given && seen.nodes[n.name] && slices.Contains(removing, seen.version) {
			delete(a.held, n.name)
			return nil
		}
	}
	objections := []string{"no other version of the rule calls for that"}
	for _, i := range slices.Compact(removing) {
		v := a.versions.values[i]
		err := f.checkRemoval(a, v, n)
		if err == nil {
			others := f.countNodes(func(other *node, s *state) bool { return other != n && v.carriesAny(s) })
			a.removed[n.name] = removal{at: time.Now(), unlimited: v.fate == present && others < v.removalLimit()}
			f.noteDue(a, p.before.uid, true)
			return nil
		}
		objections = append(objections, err.Error())
	}
	return fmt.Errorf("the rule is %s, and %s", a.versions.now().fate, strings.Join(objections, "; or "))
}

// checkRemoval counts the nodes that are due a removal, and those that had an unapproved one in the last ten minutes.
func (f *fleet) checkRemoval(a *account, v version, n *node) error {
	if len(a.held) > 0 {
		return fmt.Errorf("nothing has ended the hold on %v", slices.Sorted(maps.Keys(a.held)))
	}
	var counted []string
	for name, other := range f.nodes {
		approved := a.approval != nil && a.approval.given && a.versions.values[a.approval.version] == v
		last := a.removed[name]
		recent := time.Since(last.at) < shortestWindow && (!last.unlimited || !f.disturbedSince(last.at))
		if other == n || recent || !approved && f.isSurelyDue(v, other) {
			counted = append(counted, name)
		}
	}
	if slices.Sort(counted); len(counted) > v.removalLimit() {
		return fmt.Errorf("the nodes %v pass the limit of %d", counted, v.removalLimit())
	}
	return nil
}

// checkClosing lets a gate close a node in use, or add NoExecute to any node, only with a known failure and a slot.
func (f *fleet) checkClosing(n *node, p write) error {
	evicts := p.after.has(evictingTaint) && !p.before.has(evictingTaint)
	if !evicts && (p.before.isClosed() || !p.after.isClosed()) {
		return nil
	}
	fails, inUse, slots, evictions := false, true, 0, 0
	for _, v := range f.believableGates() {
		limit := v.closingLimit(len(fleetNames))
		slots, inUse = max(slots, limit), inUse && (p.before.gate(v.rule).Passed || p.before.created.Before(v.created))
		if v.key == evictingTaint {
			evictions = max(evictions, limit)
		}
		if p.after.has(v.key) {
			fails = fails || slices.ContainsFunc(n.reports.believable(), v.fails)
		}
	}
	if !evicts && !inUse {
		return nil
	}
	f.slots[n.name] = true
	delete(f.keptSlots, n.name)
	delete(f.lostSlots, n.name)
	used := maps.Clone(f.slots)
	for name, at := range f.keptSlots {
		if time.Since(at) < shortestWindow {
			used[name] = true
		}
	}
	return cmp.Or(
		errorIf(!fails, "it is closed with no known failure"),
		errorIf(len(used) > slots, fmt.Sprintf("the nodes %v pass the maxUnavailable of %d", slices.Sorted(maps.Keys(used)), slots)),
		errorIf(evicts && f.countNodes(func(other *node, s *state) bool { return s.has(evictingTaint) && !f.lostSlots[other.name] }) > evictions, "too many nodes have NoExecute"),
	)
}

func errorIf(wrong bool, message string) error {
	if wrong {
		return errors.New(message)
	}
	return nil
}

func (f *fleet) believableGates() (gates []version) {
	for _, a := range f.accounts {
		for _, v := range a.versions.believable() {
			if v.kind == v1alpha1.KindReadinessRule && v.fate == present {
				gates = append(gates, v)
			}
		}
	}
	return gates
}
