package ownership

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// RecordVersion is the format that this release writes.
const RecordVersion = 1

// maxBaseline limits the number of devices in a baseline. It is twice what one report can hold, because a baseline
// still counts the old devices after hardware is swapped.
const maxBaseline = 2 * 4096

// Record is the state that nodemuster stores on a Node, in RecordAnnotation. Its maps and slices are shared between
// goroutines, so they must not be modified once it is built.
//
// The JSON names are stored on Nodes, so they must not change, even where a field has another name.
type Record struct {
	Version int `json:"v"`
	// Node is the UID of the Node that the record was written on. If the UID differs, as after a restore from backup,
	// the rules still own their keys, but the baseline and the gates' state no longer apply.
	Node string `json:"node"`
	// Accepted is the value that AcceptedAnnotation had when the record was written. If the annotation has changed
	// since, the baseline and the hardware that the gates remember no longer apply.
	Accepted string `json:"accepted,omitempty"`
	// Baseline is the highest number of GPUs and RDMA NICs of each model that the node has had. A node with fewer is
	// missing hardware.
	Baseline machine.Counts `json:"baseline,omitempty"`
	// Rules is keyed by RuleID.
	Rules map[string]Entry `json:"rules,omitempty"`
}

// RuleID names a rule in a Record.
func RuleID(kind v1alpha1.Kind, name string) string { return string(kind) + "/" + name }

// KindOf returns the kind in a RuleID.
func KindOf(id string) v1alpha1.Kind {
	kind, _, _ := strings.Cut(id, "/")
	return v1alpha1.Kind(kind)
}

// Entry is the keys that one rule owns on a Node, and the rule's state there.
type Entry struct {
	// Keys are sorted.
	Keys []Key `json:"keys,omitempty"`
	// ValueDigests has a Digest of the value that we wrote for each overridable key. If the key has any other value, a
	// person has overridden it.
	ValueDigests map[Key]string `json:"wrote,omitempty"`
	Pool
	Gate Gate `json:"gate,omitzero"`
	// Deleted is set by `muster approve` on the entry of a rule that is absent. The rule then counts as deleted on
	// purpose, so its keys are removed with no limit.
	Deleted bool `json:"deleted,omitempty"`
}

// Gate is the state of a ReadinessRule on a Node.
type Gate struct {
	// UID is the rule's UID. A rule that is deleted and created again under the same name does not count the earlier
	// rule's passes.
	UID string `json:"uid"`
	// Passed is set once the node has passed the gate. A per-boot gate clears it at each reboot.
	Passed bool `json:"passed,omitempty"`
	// Boot is the boot id that a per-boot gate last saw.
	Boot      string     `json:"boot,omitempty"`
	Reboot    *Reboot    `json:"reboot,omitempty"`
	Closed    *Closure   `json:"closed,omitempty"`
	LastMatch *LastMatch `json:"basis,omitempty"`
}

// Disrupted reports whether the gate has closed the node in a way that counts against maxUnavailable.
func (g Gate) Disrupted() bool { return g.Closed != nil && (g.Closed.WasOpen || g.Closed.HoldsSlot) }

// Reboot is recorded when a per-boot gate notices a reboot, and is removed when the node next passes.
type Reboot struct {
	// StaleUntil is the latest time at which one of the gate's conditions is known to have been reported before the
	// reboot. If the probe has not said when this boot began, only conditions reported after StaleUntil count.
	StaleUntil time.Time `json:"staleUntil,omitzero"`
}

// Closure says when and why a gate closed a node.
type Closure struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	// WasOpen is set if the node was in use when the gate closed it.
	WasOpen bool `json:"tripped,omitempty"`
	// HoldsSlot is set if the node counts against maxUnavailable although it is not known to have been in use: the gate
	// gave it a NoExecute taint, or found it closed after its record was lost.
	HoldsSlot bool `json:"slot,omitempty"`
	// Presence is the highest device counts that the node had while a hardware check was failing. The gate does not
	// open with fewer devices, because the check may then pass only because the faulty device has gone.
	Presence machine.Presence `json:"presence,omitzero"`
}

// LastMatch describes the node as it was when a gate's selector last matched. It is recorded only if the selector uses
// labels that come from hardware, so that the gate keeps selecting a node that loses those labels along with its
// hardware.
type LastMatch struct {
	// Labels has the values that those labels had.
	Labels map[string]string `json:"labels,omitempty"`
	// Health is the node's highest machine.Summary.Health since this was first recorded. A lower score now means that
	// hardware was lost, which tells a fault from a deliberate change of labels.
	Health int `json:"health"`
}

// ParseRecord parses and validates the annotation. After an error, the caller must not assume anything about which keys
// are ours.
func ParseRecord(text string) (Record, error) {
	var r Record
	err := json.Unmarshal([]byte(text), &r)
	switch {
	case r.Version > RecordVersion:
		return Record{}, fmt.Errorf("it has version %d, from a newer release; this one reads version %d", r.Version, RecordVersion)
	case err != nil:
		return Record{}, err
	case r.Version != RecordVersion || r.Node == "":
		return Record{}, errors.New("it lacks its version or its node")
	}
	if err := r.check(); err != nil {
		return Record{}, err
	}
	return r, nil
}

// check validates a record. It visits the rules in sorted order, so that a record with two faults always gives the same
// error and the status does not flap.
func (r Record) check() error {
	total := 0
	for _, count := range r.Baseline {
		if total += count; count < 1 || count > maxBaseline || total > maxBaseline {
			return errors.New("its baseline is out of range")
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.Rules)) {
		entry := r.Rules[id]
		if !KindOf(id).Known() {
			return fmt.Errorf("%q is not a rule", id)
		}
		if slices.Contains(entry.Keys, Key{}) {
			return fmt.Errorf("%q has an empty key", id)
		}
		if !entry.profilesFit() {
			return fmt.Errorf("%q has profiles that do not fit its devices", id)
		}
		// Go can parse some times that it cannot encode again, such as one with the offset +24:00.
		if entry.Gate.Closed != nil || entry.Gate.Reboot != nil {
			if _, err := json.Marshal(entry.Gate); err != nil {
				return fmt.Errorf("%q has a time that is out of range", id)
			}
		}
	}
	return nil
}

// IsEmpty reports whether there is nothing to keep, so that the annotation should be absent.
func (r Record) IsEmpty() bool { return len(r.Rules) == 0 && len(r.Baseline) == 0 }

// Text returns the annotation's value, or nil for an empty record.
func (r Record) Text() *string {
	if r.IsEmpty() {
		return nil
	}
	text, err := json.Marshal(r)
	if err != nil {
		// Only a time that is out of range could fail to encode, and none is accepted from a record or a Node.
		panic(err)
	}
	return new(string(text))
}

// Equal reports whether two records say the same.
func (r Record) Equal(other Record) bool {
	if r.IsEmpty() || other.IsEmpty() {
		return r.IsEmpty() == other.IsEmpty()
	}
	return r.Node == other.Node && r.Accepted == other.Accepted &&
		maps.Equal(r.Baseline, other.Baseline) && maps.EqualFunc(r.Rules, other.Rules, Entry.Equal)
}

// IsEmpty reports whether there is nothing to keep.
func (e Entry) IsEmpty() bool { return len(e.Keys) == 0 && e.Gate == Gate{} }

// Equal reports whether two entries say the same.
func (e Entry) Equal(other Entry) bool {
	return e.Deleted == other.Deleted && slices.Equal(e.Keys, other.Keys) && maps.Equal(e.ValueDigests, other.ValueDigests) && e.samePool(other.Pool) &&
		(e.Gate == other.Gate || reflect.DeepEqual(e.Gate, other.Gate))
}
