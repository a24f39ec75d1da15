package fleet

import (
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/decide"
)

// View is one node at one moment. It shares only what never changes, so it is read with no lock.
type View struct {
	decide.Facts

	// Gated is set when the node carries a gate's taint, or is about to.
	Gated bool
	// Held is set when it would, but for a budget.
	Held bool
	// Failure is the result of its last patch, if that was a fault.
	Failure *pb.ApplyResponse
}

func (n *node) view() View {
	view := View{Facts: n.Facts, Failure: n.write.failure}
	for _, m := range n.marks {
		view.Gated = view.Gated || m.gate.Closed || !m.tally.rule.DryRun && (m.gate.Wants || m.gate.Removes)
		view.Held = view.Held || m.gate.Held
	}
	return view
}

// Names returns the name of every Node, sorted.
func (f *Fleet) Names() []string {
	f.mu.RLock()
	names := make([]string, 0, len(f.nodes))
	for name, n := range f.nodes {
		if n.Node != nil {
			names = append(names, name)
		}
	}
	f.mu.RUnlock()
	slices.Sort(names)
	return names
}

// AppendViews appends a view for each name: the zero View where there is no such Node.
// Planning waits meanwhile, so callers ask for a few at a time.
func (f *Fleet) AppendViews(views []View, names []string) []View {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, name := range names {
		var view View
		if n := f.nodes[name]; n != nil && n.Node != nil {
			view = n.view()
		}
		views = append(views, view)
	}
	return views
}

// Rules returns the rules in force. The Fleet must be Synced.
func (f *Fleet) Rules() *decide.Rules {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.rules
}

// Explain returns a node and what is decided for it now, or a nil decision if there is no such Node. The Fleet must be Synced.
func (f *Fleet) Explain(name string) (View, *decide.Decision) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	n := f.nodes[name]
	if n == nil || n.Node == nil {
		return View{}, nil
	}
	decision := f.decide(n, time.Now())
	for i, verdict := range decision.Verdicts {
		decision.Verdicts[i] = n.withFailure(verdict)
	}
	return n.view(), decision
}
