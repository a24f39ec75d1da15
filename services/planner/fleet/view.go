package fleet

import (
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/record"
	"github.com/nodemuster/nodemuster/services/policy"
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

func (f *Fleet) view(n *node) View {
	view, mayAdopt := View{Facts: n.Facts, Failure: n.write.failure}, false
	for _, m := range n.marks {
		enforcedGate := m.tally.rule.Kind == policy.KindReadinessRule && !m.tally.rule.DryRun
		view.Gated = view.Gated || m.gate.Closed || enforcedGate && (m.gate.Adds || m.gate.Removes)
		view.Held = view.Held || m.gate.Held
		mayAdopt = mayAdopt || enforcedGate && m.state >= decide.Pending && !m.gate.Held && m.tally.rule.Err == nil && len(n.Node.GetTaints()) > 0
	}
	if !view.Gated && mayAdopt {
		view.Gated = recordsClosure(f.decide(n, time.Now()))
	}
	return view
}

// recordsClosure finds the gate that adopts a taint which the node registered with. Until
// that is recorded, the gate neither has the taint nor adds it.
func recordsClosure(decision *decide.Decision) bool {
	for _, step := range decision.Action().GetSteps() {
		for _, change := range step.GetChanges() {
			if change.GetKey() != policy.RecordAnnotation {
				continue
			}
			next, _ := record.Parse(change.GetTo()) // A record that is removed has no rules.
			for _, entry := range next.Rules {
				if entry.Gate.Closed != nil {
					return true
				}
			}
		}
	}
	return false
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
			view = f.view(n)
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
	return f.view(n), decision
}
