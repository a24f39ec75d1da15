package ownership

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	// Cloned is set if another machine had the same machineID while the node was there. It may have none by the time of a replacement.
	Cloned bool `json:"cloned,omitempty"`
	// Claim is what ClaimOf gave for a PersistentVolume while its node was there. It is empty for other kinds.
	Claim    string    `json:"claim,omitempty"`
	Stale    StaleMark `json:"stale,omitzero"`
	Recovery *Recovery `json:"recovery,omitempty"`
}

// StaleMark says that a Binding's node is gone.
type StaleMark struct {
	Since time.Time `json:"since"`
	// PolicyUID keeps a re-created policy from trusting a wait that nobody was watching over.
	PolicyUID string `json:"policyUID"`
	// ReplacedBy is the UID of a different machine's Node that has taken the name.
	ReplacedBy string `json:"replacedBy,omitempty"`
}

// Recovery is the time after an outage, in which the missing nodes are coming back. It belongs to the whole
// policy, but is stored in the bindings, so that the write which clears a returned node's mark also records the return.
type Recovery struct {
	// HoldEnded is when few enough nodes were missing again. The nodes that were missing then belong to the outage.
	HoldEnded time.Time `json:"holdEnded"`
	// LastReturn is when one of those nodes last came back.
	LastReturn time.Time `json:"lastReturn"`
}

// IsReplacedBy reports whether a Node is a new one, on a different machine.
// The flag sharesMachineID says whether any other Node has that Node's machineID.
func (b *Binding) IsReplacedBy(nodeUID string, machine MachineID, sharesMachineID bool) bool {
	return nodeUID != b.NodeUID && b.Machine.Differs(machine, b.Node, sharesMachineID || b.Cloned)
}

// Unclaimed is the Claim of a PersistentVolume that no claim has.
const Unclaimed = "none"

// ClaimOf identifies the claim that a PersistentVolume is bound to, or is reserved for.
func ClaimOf(volume *unstructured.Unstructured) string {
	ref, _, _ := unstructured.NestedStringMap(volume.Object, "spec", "claimRef")
	return cmp.Or(ref["uid"], path.Join(ref["namespace"], ref["name"]), Unclaimed)
}

// IsClaimedAnew reports whether a volume has a claim other than the one it had when its node was last seen.
func (b *Binding) IsClaimedAnew(claim string) bool {
	return b.Claim != "" && claim != Unclaimed && claim != b.Claim
}

// OtherBindings returns, sorted, the policies other than the named one that have a record on an object, and
// whether any of them has marked it. A record that cannot be read counts, and one copied from another object does not.
func OtherBindings(object metav1.Object, except string) (policies []string, marked bool) {
	for key, text := range object.GetAnnotations() {
		policy, isRecord := strings.CutPrefix(key, BindingPrefix)
		if !isRecord || policy == except {
			continue
		}
		if binding, err := ParseBinding(text); err != nil || binding.TargetUID == string(object.GetUID()) {
			policies, marked = append(policies, policy), marked || binding.IsStale()
		}
	}
	slices.Sort(policies)
	return policies, marked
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
