package plan

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
)

// report is the planner's answer, and what muster adds to it.
type report struct {
	plan    *pb.PlanResponse
	shutOut []shutOut
	// unplanned are the policies that the files change, and that a snapshot can say nothing about.
	unplanned []string
	notes     []string
}

func (r *report) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// MarshalJSON writes the PlanResponse's fields, with the totals and the warnings beside them.
func (r *report) MarshalJSON() ([]byte, error) {
	var value struct {
		totals

		Undecided []string        `json:"undecided"`
		Nodes     json.RawMessage `json:"nodes"`
		Cleanup   json.RawMessage `json:"cleanup,omitempty"`
		Networks  json.RawMessage `json:"networks,omitempty"`
		ShutOut   []shutOut       `json:"shutOut"`
		Notes     []string        `json:"notes"`
	}
	plan, err := output.Encode(r.plan)
	if err == nil {
		err = json.Unmarshal(plan, &value)
	}
	if err != nil {
		return nil, err
	}
	value.totals, value.Undecided = r.count(), r.undecided()
	value.ShutOut, value.Notes = append([]shutOut{}, r.shutOut...), append([]string{}, r.notes...)
	return json.Marshal(value)
}

// totals count one for each node or object.
type totals struct {
	// Changes and Removals include those that maxRemovals would hold, because the policies still ask for them.
	Changes  int `json:"changes"`
	Removals int `json:"removals"`
	// NewTaints are those on nodes in service.
	NewTaints int `json:"newTaints"`
	// Held are the changes that maxRemovals would hold.
	Held int `json:"held"`
}

func (r *report) count() (t totals) {
	nodes := r.plan.GetNodes()
	for _, group := range slices.Concat(nodes.GetChanges(), nodes.GetHeld()) {
		t.Changes += len(group.GetNodes())
		t.Removals += int(group.GetRemovals())
		t.NewTaints += int(group.GetNewTaints())
	}
	for _, group := range nodes.GetHeld() {
		t.Held += len(group.GetNodes())
	}
	for _, problem := range nodes.GetProblems() {
		t.NewTaints += int(problem.GetNewTaints())
	}
	for _, change := range r.plan.GetCleanup().GetChanges() {
		if t.Changes++; deletes(change) {
			t.Removals++
		}
	}
	for _, action := range r.plan.GetNetworks().GetChanges() {
		if t.Changes++; action.GetAfter() == nil {
			t.Removals++
		}
	}
	return t
}

func deletes(change *pb.CleanupChange) bool { return cleanup.Step(change.GetStep()).Deletes() }
