package plan

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
)

// report is the planner's answer, and what muster adds to it.
type report struct {
	plan    *pb.PlanResponse
	shutOut []shutOut
	// unplanned are the policies that a snapshot can say nothing about.
	unplanned []string
	notes     []string
}

func (r *report) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// MarshalJSON writes the PlanResponse's fields, with the totals and the warnings beside them.
func (r *report) MarshalJSON() ([]byte, error) {
	var value struct {
		Changes   int             `json:"changes"`
		Removals  int             `json:"removals"`
		Held      int             `json:"held"`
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
	value.Changes, value.Removals = r.count()
	value.Held, value.Undecided = r.countHeld(), r.undecided()
	value.ShutOut, value.Notes = append([]shutOut{}, r.shutOut...), append([]string{}, r.notes...)
	return json.Marshal(value)
}

// count returns the number of changes, counting one for each node or object, and how many of them are removals. The
// changes that maxRemovals would hold count too, because the policies still ask for them.
func (r *report) count() (changes, removals int) {
	add := func(count int, removes bool) {
		if changes += count; removes {
			removals += count
		}
	}
	for _, group := range r.plan.GetNodes().GetChanges() {
		add(len(group.GetNodes()), isRemoval(group.GetChange()))
	}
	for _, group := range r.plan.GetNodes().GetHeld() {
		// A label's new value is held only if an edit caused it, which maxRemovals counts as a removal.
		add(len(group.GetNodes()), isRemoval(group.GetChange()) || group.GetChange().GetField() == pb.Field_FIELD_LABEL)
	}
	for _, change := range r.plan.GetCleanup().GetChanges() {
		add(1, deletes(change))
	}
	for _, action := range r.plan.GetNetworks().GetChanges() {
		add(1, action.GetAfter() == nil)
	}
	return changes, removals
}

// countHeld returns how many of the changes maxRemovals would hold.
func (r *report) countHeld() (held int) {
	for _, group := range r.plan.GetNodes().GetHeld() {
		held += len(group.GetNodes())
	}
	return held
}

// isRemoval reports whether a change removes a key or lowers a resource. A lowered resource can cost a node its pods.
func isRemoval(change *pb.Change) bool {
	from, _ := strconv.Atoi(change.GetFrom()) // An absent resource counts as none.
	to, _ := strconv.Atoi(change.GetTo())
	return change.To == nil || change.GetField() == pb.Field_FIELD_RESOURCE && to < from
}

func deletes(change *pb.CleanupChange) bool {
	step := cleanup.Step(change.GetStep())
	return step == cleanup.Delete || step == cleanup.Reap
}
