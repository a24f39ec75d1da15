package fleet

import (
	"math"
	"slices"

	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/record"
)

// budgets tracks the slots under maxUnavailable that no Node shows yet. Those
// that one does show are counted from its record, which is what survives a restart.
type budgets struct {
	// reserved has, by rule ID, the nodes whose closing is decided, sent or in doubt.
	reserved map[string]map[*node]struct{}
	// suspended is set while an earlier leader's closings may be missing from the cache.
	suspended bool
	// inherited are the closings that it left in doubt. They become reservations when the suspension ends.
	inherited []record.Closing
}

// freeSlots is negative when the rule is over its cap, or its use of it is not known.
func (f *Fleet) freeSlots(t *tally) int {
	if !t.complete || f.budgets.suspended {
		return math.MinInt32
	}
	return t.rule.Cap(t.Selected) - t.Tripped - len(f.budgets.reserved[t.rule.ID])
}

// hasSlot checks a reservation anew, since the cap may have fallen or another leader used the slot.
func (f *Fleet) hasSlot(n *node, t *tally) bool {
	if _, reserved := f.budgets.reserved[t.rule.ID][n]; reserved {
		return f.freeSlots(t) >= 0
	}
	return f.freeSlots(t) > 0
}

// reserve brings a node's reservations in line with a decision. One that has been
// sent stays until the cache shows the write, or the write has surely failed.
func (f *Fleet) reserve(n *node, decision *decide.Decision) {
	// Between tries a node whose patch is turned away leaves its slot to others.
	yields := n.write.failure != nil && !n.write.unsettled()
	for id, nodes := range f.budgets.reserved {
		if _, reserved := nodes[n]; !reserved {
			continue
		}
		i := slices.IndexFunc(decision.Verdicts, func(v decide.Verdict) bool { return v.Rule.ID == id })
		shown, wanted := i >= 0 && decision.Verdicts[i].Gate.Tripped, i >= 0 && decision.Verdicts[i].Gate.Trips
		if shown || yields || !wanted && !n.write.unsettled() {
			f.unreserve(n, id)
		}
	}
	// Gates with no cap reserve too, in case they are given one while writes are in flight.
	for _, verdict := range decision.Verdicts {
		if id := verdict.Rule.ID; verdict.Gate.Trips && !verdict.Rule.DryRun && !yields {
			f.budgets.take(id, n)
		}
	}
}

func (b *budgets) take(id string, n *node) {
	if b.reserved[id] == nil {
		b.reserved[id] = map[*node]struct{}{}
	}
	b.reserved[id][n] = struct{}{}
}

func (f *Fleet) release(n *node) {
	for id := range f.budgets.reserved {
		f.unreserve(n, id)
	}
}

func (f *Fleet) unreserve(n *node, id string) {
	if delete(f.budgets.reserved[id], n); len(f.budgets.reserved[id]) == 0 {
		delete(f.budgets.reserved, id)
	}
	if t := f.tallies[f.rules.Get(id)]; t != nil {
		f.wakeHeld(t)
	}
}

// wakeHeld has as many held nodes replanned as there are free slots.
func (f *Fleet) wakeHeld(t *tally) {
	if len(t.held) == 0 {
		return
	}
	free := f.freeSlots(t)
	for n := range t.held {
		if free--; free < 0 {
			return
		}
		f.work.Add(n.name)
	}
}

// admitHeld is wakeHeld done on the spot, so that no status shows nodes held only while the rule was being counted.
func (f *Fleet) admitHeld(t *tally) {
	for n := range t.held {
		if f.freeSlots(t) <= 0 {
			return
		}
		f.replan(n)
	}
}
