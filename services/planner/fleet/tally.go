package fleet

import (
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/policy"
)

// Counts are one rule's totals over the fleet. All from Closed on are for gates, as in decide.GateVerdict.
type Counts struct {
	Selected int
	ByState  [decide.Failed + 1]int

	Closed, Tripped, Trips, Adds, Removes, LacksCondition int
}

// tally is one generation of one rule, across the fleet.
type tally struct {
	Counts

	rule *decide.Rule
	// complete is set once every node has been decided on under the rule.
	complete bool
	failures map[*node]policy.Failure
	held     map[*node]struct{}
}

func newTally(rule *decide.Rule) *tally {
	return &tally{rule: rule, failures: map[*node]policy.Failure{}, held: map[*node]struct{}{}}
}

// mark is what one node adds to one tally. It is small, as there is one for each node and rule.
type mark struct {
	tally    *tally
	selected bool
	state    decide.State
	gate     decide.GateVerdict
}

func (m mark) add(sign int) {
	step := func(count *int, applies bool) {
		if applies {
			*count += sign
		}
	}
	c := &m.tally.Counts
	step(&c.Selected, m.selected)
	step(&c.ByState[m.state], m.selected)
	step(&c.Closed, m.gate.Closed)
	step(&c.Tripped, m.gate.Tripped)
	step(&c.Trips, m.gate.Trips)
	step(&c.Adds, m.gate.Adds)
	step(&c.Removes, m.gate.Removes)
	step(&c.LacksCondition, m.gate.LacksCondition)
}

// count replaces what a node adds to the tallies.
func (f *Fleet) count(n *node, verdicts []decide.Verdict) {
	before, marks := n.marks, make([]mark, len(verdicts))
	for i, verdict := range verdicts {
		marks[i] = mark{f.tallies[verdict.Rule], verdict.Selected, n.withFailure(verdict).State, verdict.Gate}
	}
	n.marks = marks
	// A failure's message may have changed though its mark has not.
	unchanged := func(i int, m mark, in []mark) bool { return i < len(in) && in[i] == m && m.state < decide.Held }

	var moved []*tally
	for i, m := range before {
		if !unchanged(i, m, marks) {
			m.add(-1)
			delete(m.tally.failures, n)
			delete(m.tally.held, n)
			moved = append(moved, m.tally)
		}
	}
	for i, m := range marks {
		if !unchanged(i, m, before) {
			m.add(1)
			m.tally.note(n, verdicts[i])
			moved = append(moved, m.tally)
		}
	}
	for _, t := range moved {
		if t.complete && f.tallies[t.rule] == t {
			f.wakeHeld(t)
			f.config.Counted(t.rule.ID)
		}
	}
}

func (t *tally) note(n *node, verdict decide.Verdict) {
	if verdict.Gate.Held {
		t.held[n] = struct{}{}
	}
	if verdict = n.withFailure(verdict); verdict.Selected && verdict.State >= decide.Held {
		t.failures[n] = policy.Failure{Node: n.name, Reason: verdict.Reason, Message: verdict.Message}
	}
}

// withFailure lays the failure of a node's patch on each rule that has something in it.
func (n *node) withFailure(verdict decide.Verdict) decide.Verdict {
	if failure := n.write.failure; failure != nil && verdict.Changing && !verdict.Rule.DryRun {
		verdict.State, verdict.Reason, verdict.Message = decide.Failed, "WriteFailed", failure.GetMessage()
		if failure.GetOutcome() == pb.Outcome_OUTCOME_REFUSED {
			verdict.Reason = "WriteRefused"
		}
	}
	return verdict
}

// Totals is where one rule stands across the fleet.
type Totals struct {
	Counts

	// Failures are the first few failed or held nodes, by name.
	Failures []policy.Failure
}

// Totals returns false until every node has been decided on under the rule.
func (f *Fleet) Totals(rule *decide.Rule) (Totals, bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	t := f.tallies[rule]
	if t == nil || !t.complete || f.budgets.suspended && len(t.held) > 0 {
		return Totals{}, false
	}
	totals := Totals{Counts: t.Counts}
	for _, failure := range t.failures {
		at, _ := slices.BinarySearchFunc(totals.Failures, failure, func(a, b policy.Failure) int { return strings.Compare(a.Node, b.Node) })
		if at < policy.MaxFailures {
			totals.Failures = slices.Insert(totals.Failures, at, failure)
			totals.Failures = totals.Failures[:min(len(totals.Failures), policy.MaxFailures)]
		}
	}
	return totals, true
}
