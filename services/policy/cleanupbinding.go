package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Our keys on a CleanupPolicy's target.
const (
	// BindingPrefix, followed by a policy's name, is the annotation that holds a Binding.
	BindingPrefix = "cleanup.nodemuster.io/"
	// StateLabel is StateStale on a target that waits to be deleted.
	StateLabel = "nodemuster.io/state"
	StateStale = "Stale"
)

const bindingVersion = 1

// ErrNewerBinding is what a later release's record gives. Such a record is never overwritten.
var ErrNewerBinding = errors.New("a newer release wrote it")

// Binding records that a target was pinned to a live Node. Its times are in UTC, so that == compares two.
type Binding struct {
	// TargetUID makes the record void on a copy of the object, such as one restored from a backup.
	TargetUID   string    `json:"targetUID"`
	Node        string    `json:"node"`
	NodeUID     string    `json:"nodeUID"`
	NodeCreated time.Time `json:"nodeCreated,omitzero"`
	Hostname    string    `json:"hostname,omitempty"`
	Provider    string    `json:"provider,omitempty"`
	Machine     MachineID `json:"machine,omitzero"`
	Stale       StaleMark `json:"stale,omitzero"`
}

// StaleMark says that a Binding's node is gone.
type StaleMark struct {
	Since time.Time `json:"since"`
	// PolicyUID keeps a re-created policy from trusting a wait that nobody was watching over.
	PolicyUID string `json:"policyUID"`
	// ReplacedBy is the UID of a different machine's Node that has taken the name.
	ReplacedBy string `json:"replacedBy,omitempty"`
}

// MachineID is what tells one machine from another. Any part may be unknown.
type MachineID struct {
	SystemUUID string `json:"systemUUID,omitempty"`
	ProviderID string `json:"providerID,omitempty"`
	MachineID  string `json:"machineID,omitempty"`
}

// Differs reports whether two machines are surely not the same. The first part
// that both have decides, so a machine that was only reinstalled is the same one.
func (m MachineID) Differs(other MachineID) bool {
	for _, pair := range [][2]string{{m.SystemUUID, other.SystemUUID}, {m.ProviderID, other.ProviderID}, {m.MachineID, other.MachineID}} {
		if pair[0] != "" && pair[1] != "" {
			return !strings.EqualFold(pair[0], pair[1])
		}
	}
	return false
}

// IsReplacedBy reports whether a Node is a new one, on a different machine.
func (b *Binding) IsReplacedBy(nodeUID string, machine MachineID) bool {
	return nodeUID != b.NodeUID && b.Machine.Differs(machine)
}

// IsStale reports whether the binding carries a mark. A nil one does not.
func (b *Binding) IsStale() bool { return b != nil && !b.Stale.Since.IsZero() }

// IsStaleFor reports whether the binding carries this very policy's mark.
func (b *Binding) IsStaleFor(policyUID string) bool {
	return b.IsStale() && b.Stale.PolicyUID == policyUID
}

type storedBinding struct {
	Version int `json:"v"`
	Binding
}

// Encode returns the annotation's value, which is empty for a nil Binding.
func (b *Binding) Encode() string {
	if b == nil {
		return ""
	}
	text, _ := json.Marshal(storedBinding{bindingVersion, *b}) // Only a year past 9999 could fail.
	return string(text)
}

// ParseBinding is the reverse of Encode.
func ParseBinding(text string) (*Binding, error) {
	var stored storedBinding
	err := json.Unmarshal([]byte(text), &stored)
	if err != nil {
		// A newer format may give a field another type, which ends the decoding early.
		var header struct {
			Version int `json:"v"`
		}
		_ = json.Unmarshal([]byte(text), &header)
		stored.Version = header.Version
	}
	switch {
	case stored.Version > bindingVersion:
		return nil, ErrNewerBinding
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case stored.Version != bindingVersion || stored.TargetUID == "" || stored.Node == "" || stored.NodeUID == "":
		return nil, errors.New("it is damaged: it lacks its version, its target or its node")
	}
	stored.NodeCreated, stored.Stale.Since = stored.NodeCreated.UTC(), stored.Stale.Since.UTC()
	return &stored.Binding, nil
}
