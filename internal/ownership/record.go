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

// maxBaseline is twice what one report can hold, which leaves room for swapped hardware.
const maxBaseline = 2 * 4096

// Record is all that nodemuster keeps on a Node. One that has been shared must not be changed.
type Record struct {
	Version int `json:"v"`
	// Node is the UID that the record was written on. Ownership outlives a restore from backup; the rest does not.
	Node string `json:"node"`
	// Accepted is the value of AcceptedAnnotation that the hardware figures date from.
	Accepted string         `json:"accepted,omitempty"`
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

// Entry is what one rule has on a Node.
type Entry struct {
	// Keys are sorted.
	Keys []Key `json:"keys,omitempty"`
	// ValueDigests has a Digest of our value for each overridable key. Any other value is a person's.
	ValueDigests map[Key]string `json:"wrote,omitempty"`
	Pool
	Gate Gate `json:"gate,omitzero"`
}

// Gate is where a ReadinessRule stands on a Node.
type Gate struct {
	// UID is the rule's. A rule made again under the same name starts afresh.
	UID string `json:"uid"`
	// Passed marks that the gate has opened; under per-boot, in this boot.
	Passed bool `json:"passed,omitempty"`
	// Boot is the boot id that a per-boot gate last saw.
	Boot      string     `json:"boot,omitempty"`
	Reboot    *Reboot    `json:"reboot,omitempty"`
	Closed    *Closure   `json:"closed,omitempty"`
	LastMatch *LastMatch `json:"basis,omitempty"`
}

// Disrupted reports whether the gate is closed on a node that had been open.
func (g Gate) Disrupted() bool { return g.Closed != nil && g.Closed.WasOpen }

// Reboot is kept from a reboot until the node next passes.
type Reboot struct {
	// StaleUntil is the newest report of a condition that may date from the earlier boot.
	StaleUntil time.Time `json:"staleUntil,omitzero"`
}

// Closure says why a gate is closed.
type Closure struct {
	Since  time.Time `json:"since"`
	Reason string    `json:"reason"`
	// WasOpen is set when the node had been open. Such closures count against maxUnavailable.
	WasOpen bool `json:"tripped,omitempty"`
	// Presence is the most hardware with which a hardware check failed.
	Presence machine.Presence `json:"presence,omitzero"`
}

// LastMatch is kept where a gate selects on labels that come from hardware, so that losing the hardware does not lose the gate.
type LastMatch struct {
	// Labels are those labels as they were when the gate last matched.
	Labels map[string]string `json:"labels,omitempty"`
	// Health is the highest machine.Census.Health with which it matched.
	Health int `json:"health"`
}

// ParseRecord reads the annotation. Nothing may be concluded from one that it refuses.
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

// check goes in order, so that a record with two faults always gives the same status.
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
		// Some times can be read and not written, such as one with the offset +24:00.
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
		panic(err) // Only a time could fail, and none that would is taken from a record or a Node.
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
	return slices.Equal(e.Keys, other.Keys) && maps.Equal(e.ValueDigests, other.ValueDigests) && e.equal(other.Pool) &&
		(e.Gate == other.Gate || reflect.DeepEqual(e.Gate, other.Gate))
}
