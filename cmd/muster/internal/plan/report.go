package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/policy"
)

// report is the planner's answer, and what muster adds to it.
type report struct {
	plan    *pb.PlanResponse
	shutOut []shutOut
	notes   []string
}

func (r *report) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// MarshalJSON gives a PlanResponse with further fields.
func (r *report) MarshalJSON() ([]byte, error) {
	var value struct {
		Changes  int             `json:"changes"`
		Removals int             `json:"removals"`
		Nodes    json.RawMessage `json:"nodes"`
		Cleanup  json.RawMessage `json:"cleanup,omitempty"`
		Networks json.RawMessage `json:"networks,omitempty"`
		ShutOut  []shutOut       `json:"shutOut"`
		Notes    []string        `json:"notes"`
	}
	plan, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(r.plan)
	if err == nil {
		err = json.Unmarshal(plan, &value)
	}
	if err != nil {
		return nil, err
	}
	value.Changes, value.Removals = r.count()
	value.ShutOut, value.Notes = append([]shutOut{}, r.shutOut...), append([]string{}, r.notes...)
	return json.Marshal(value)
}

// count counts a change once for each node or object. Removals are among the changes.
func (r *report) count() (changes, removals int) {
	add := func(count int, removes bool) {
		if changes += count; removes {
			removals += count
		}
	}
	for _, group := range r.plan.GetNodes().GetChanges() {
		add(len(group.GetNodes()), takesAway(group.GetChange()))
	}
	for _, change := range r.plan.GetCleanup().GetChanges() {
		add(1, deletes(change))
	}
	for _, action := range r.plan.GetNetworks().GetChanges() {
		add(1, action.GetAfter() == nil)
	}
	return changes, removals
}

// takesAway counts a lowered resource too, since that can cost a node its pods.
func takesAway(change *pb.Change) bool {
	from, _ := strconv.Atoi(change.GetFrom()) // An absent resource counts as none.
	to, _ := strconv.Atoi(change.GetTo())
	return change.To == nil || change.GetField() == pb.Field_FIELD_RESOURCE && to < from
}

func deletes(change *pb.CleanupChange) bool {
	step := cleanup.Step(change.GetStep())
	return step == cleanup.Delete || step == cleanup.Reap
}

func (r *report) addsTaints() bool {
	return slices.ContainsFunc(r.plan.GetNodes().GetChanges(), func(group *pb.NodeChange) bool { return newBarrier(group.GetChange()) != nil })
}

// newBarrier returns the taint that a change sets, if it is one that keeps pods off.
func newBarrier(change *pb.Change) *corev1.Taint {
	key, effect := policy.SplitTaintID(change.GetKey())
	if change.GetField() != pb.Field_FIELD_TAINT || change.To == nil || effect == string(corev1.TaintEffectPreferNoSchedule) {
		return nil
	}
	return &corev1.Taint{Key: key, Value: change.GetTo(), Effect: corev1.TaintEffect(effect)}
}
