package ownership

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// RecordVersion is the format that this release writes.
const RecordVersion = 2

// Record is the state that nodemuster stores on a Node, in RecordAnnotation. Its maps and slices are shared between
// goroutines, so they must not be modified once it is built.
//
// The JSON names are stored on Nodes, so they must not change, even where a field has another name.
type Record struct {
	Version int `json:"v"`
	// Node is the UID of the Node that the record was written on. If the UID differs, as after a restore from backup,
	// the rules still own their keys, but the gates no longer count the node as having passed.
	Node string `json:"node"`
	// Accepted is the last acceptance that the record has taken into account. If the annotation has a newer one, what
	// the record says has been lost or has failed no longer applies.
	Accepted Acceptance `json:"accepted,omitempty"`
	Hardware
	NICs NICs `json:"nics,omitzero"`
	// Rules is keyed by RuleID.
	Rules map[string]Entry `json:"rules,omitempty"`
	// History has the latest closings that have ended, the oldest first.
	History []Closing `json:"history,omitempty"`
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
	Keys Keys `json:"keys,omitempty"`
	// Adopted has the sorted indexes of the labels among Keys that were on the node before they became ours.
	Adopted []int `json:"adopted,omitempty"`
	// ValueDigests has a Digest of the value that we wrote for each overridable key. If the key has any other value, a
	// person has overridden it.
	ValueDigests map[Key]string `json:"wrote,omitempty"`
	Pool
	Gate Gate `json:"gate,omitzero"`
	// Condition is the type of the Node condition that a gate owns.
	Condition string `json:"condition,omitempty"`
	// Deleted is set by `muster approve` on the entry of a rule that is absent. The rule then counts as deleted on
	// purpose, so its keys are removed with no limit.
	Deleted bool `json:"deleted,omitempty"`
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
	case r.Version < 1 || r.Node == "":
		return Record{}, errors.New("it lacks its version or its node")
	case r.Version == 1:
		if err := r.migrateVersion1(text); err != nil {
			return Record{}, err
		}
	}
	if err := r.check(); err != nil {
		return Record{}, err
	}
	return r, nil
}

// check validates a record. It visits the rules in sorted order, so that a record with two faults always gives the same
// error and the status does not flap.
func (r Record) check() error {
	if err := cmp.Or(r.Hardware.check(), r.NICs.check()); err != nil {
		return err
	}
	if len(r.History) > 0 {
		if _, err := json.Marshal(r.History); err != nil || len(r.History) > MaxHistory {
			return errors.New("its history is out of range")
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
		if entry.Gate.Closed != nil || entry.Gate.Overridden != nil || entry.Gate.Reboot != nil || entry.Gate.Rollout != (Rollout{}) {
			if _, err := json.Marshal(entry.Gate); err != nil {
				return fmt.Errorf("%q has a time that is out of range", id)
			}
		}
	}
	return nil
}

// IsEmpty reports whether there is nothing to keep, so that the annotation should be absent.
func (r Record) IsEmpty() bool {
	return len(r.Rules) == 0 && r.Baseline.IsZero() && r.Faults.IsZero() && r.NICs.IsZero()
}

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
	return r.Node == other.Node && r.Accepted == other.Accepted && r.Hardware.Equal(other.Hardware) && r.NICs.equal(other.NICs) &&
		maps.EqualFunc(r.Rules, other.Rules, Entry.Equal) && slices.EqualFunc(r.History, other.History, Closing.equal)
}

// IsEmpty reports whether there is nothing to keep.
func (e Entry) IsEmpty() bool { return len(e.Keys) == 0 && e.Gate == Gate{} && e.Condition == "" }

// Equal reports whether two entries say the same.
func (e Entry) Equal(other Entry) bool {
	return e.Deleted == other.Deleted && slices.Equal(e.Keys, other.Keys) && slices.Equal(e.Adopted, other.Adopted) &&
		maps.Equal(e.ValueDigests, other.ValueDigests) && e.samePool(other.Pool) &&
		e.Condition == other.Condition && e.Gate.equal(other.Gate)
}
