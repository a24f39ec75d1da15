package fleet

import (
	"maps"
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/kube"
	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/record"
)

// doubtTime is how long after its answer a patch is taken to be able to land.
const doubtTime = 3 * kube.PatchTimeout

// Closings returns those under a cap that may yet land. A successor's live read shows those that have.
func (f *Fleet) Closings() []record.Closing {
	f.mu.RLock()
	defer f.mu.RUnlock()
	closings := slices.Clone(f.budgets.inherited)
	for id, nodes := range f.budgets.reserved {
		if rule := f.rules.Get(id); rule == nil || !rule.Capped() {
			continue
		}
		for n := range nodes {
			if closing := (record.Closing{Rule: id, Node: n.name}); n.write.mayLand() && !slices.Contains(f.budgets.inherited, closing) {
				closings = append(closings, closing)
			}
		}
	}
	return closings
}

// SuspendBudgets holds every capped closing until ResumeBudgets. A new leader calls it with the closings that
// it inherits, and then gives each Node to Refresh. It does nothing, and says so, when no rule has a cap.
func (f *Fleet) SuspendBudgets(inherited []record.Closing) (suspended bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.budgets.suspended, f.budgets.inherited = slices.ContainsFunc(f.rules.All(), (*decide.Rule).Capped), nil
	if !f.budgets.suspended {
		return false
	}
	f.budgets.inherited = inherited
	// What this replica reserved while it stood by gives way to what was really sent.
	for _, nodes := range f.budgets.reserved {
		for n := range nodes {
			f.replan(n)
		}
	}
	return true
}

// Refresh takes a Node from a live read. It never adds one, as that could undo a deletion,
// and so returns false for one that may hold a slot and has yet to be shown by the watch.
func (f *Fleet) Refresh(object *pb.Node) (counted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[object.GetName()]
	if n == nil || n.Node == nil {
		entries := slices.Collect(maps.Values(decide.NewNode(object, nil).Record.Rules))
		return !slices.ContainsFunc(entries, func(entry record.Entry) bool { return entry.Gate.Tripped() }) &&
			!slices.ContainsFunc(f.budgets.inherited, func(closing record.Closing) bool { return closing.Node == object.GetName() })
	}
	if kube.IsOlder(n.Node.GetResourceVersion(), object.GetResourceVersion()) {
		f.setNode(n, object)
		n.refreshed = true
		f.replan(n)
	}
	return true
}

// ResumeBudgets undoes SuspendBudgets. Each inherited closing keeps its slot as one of our own in doubt would.
func (f *Fleet) ResumeBudgets() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.budgets.suspended = false
	for _, closing := range f.budgets.inherited {
		if n := f.nodes[closing.Node]; n != nil && n.Node != nil {
			n.write.doubted = time.Now()
			f.budgets.take(closing.Rule, n)
			f.replan(n)
		}
	}
	f.budgets.inherited = nil
	for _, t := range f.tallies {
		f.admitHeld(t)
		f.config.Counted(t.rule.ID)
	}
}

// ResolveDoubts frees the slots of patches that have had their time to land. The cache cannot
// show that one did not, so it first calls refresh, which must give the live Node to Refresh.
func (f *Fleet) ResolveDoubts(refresh func(name string) (ok bool)) {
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
	for n, doubted := range overdue {
		if !refresh(n.name) {
			return
		}
		f.mu.Lock()
		if n.write.doubted.Equal(doubted) {
			n.write.doubted = time.Time{}
			f.work.Add(n.name)
		}
		f.mu.Unlock()
	}
}
