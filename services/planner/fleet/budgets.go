package fleet

import (
	"maps"
	"math"
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/kube"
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
			if f.budgets.reserved[id] == nil {
				f.budgets.reserved[id] = map[*node]struct{}{}
			}
			f.budgets.reserved[id][n] = struct{}{}
		}
	}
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

// SuspendBudgets holds every capped closing until ResumeBudgets. A new leader calls
// it, and then gives each Node to Refresh. It does nothing, and says so, when no rule has a cap.
func (f *Fleet) SuspendBudgets() (suspended bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.budgets.suspended = slices.ContainsFunc(f.rules.All(), (*decide.Rule).Capped)
	return f.budgets.suspended
}

// Refresh takes a Node from a live read. It never adds one, as that could undo a
// deletion, and so returns false for one that holds a slot and has yet to be shown by the watch.
func (f *Fleet) Refresh(object *pb.Node) (counted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[object.GetName()]
	if n == nil || n.Node == nil {
		entries := slices.Collect(maps.Values(decide.NewNode(object, nil).Record.Rules))
		return !slices.ContainsFunc(entries, func(entry record.Entry) bool { return entry.Gate.Tripped() })
	}
	if kube.IsOlder(n.Node.GetResourceVersion(), object.GetResourceVersion()) {
		f.setNode(n, object)
		n.refreshed = true
		f.replan(n)
	}
	return true
}

// ResumeBudgets undoes SuspendBudgets.
func (f *Fleet) ResumeBudgets() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.budgets.suspended = false
	for _, t := range f.tallies {
		f.admitHeld(t)
		f.config.Counted(t.rule.ID)
	}
}

// ResolveDoubts frees the slots of patches that have had their time to land. The cache cannot show
// that one did not, so if there are any it first calls refreshAll, which must give each Node to Refresh.
func (f *Fleet) ResolveDoubts(refreshAll func() (ok bool)) {
	overdue := map[*node]time.Time{}
	f.mu.RLock()
	for _, nodes := range f.budgets.reserved {
		for n := range nodes {
			if doubted := n.write.doubted; !doubted.IsZero() && time.Since(doubted) > doubtTime {
				overdue[n] = doubted
			}
		}
	}
	f.mu.RUnlock()
	if len(overdue) == 0 || !refreshAll() {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for n, doubted := range overdue {
		if n.write.doubted.Equal(doubted) {
			n.write.doubted = time.Time{}
			f.work.Add(n.name)
		}
	}
}
