package cleanup

import (
	"time"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// State is where a target stands.
type State uint8

// The states.
const (
	// Ignored is an object that the policy does not select, or that no longer exists.
	Ignored State = iota
	// Bound has a live node.
	Bound
	// Unbound was never seen with a live node.
	Unbound
	// Stale has lost its node, and waits to be deleted.
	Stale
	// Blocked has lost its node and is being deleted, but finalizers hold it up.
	Blocked
	// Failed is left as it is, because an expression fails on it or its record cannot be read.
	Failed
	// StateCount sizes an array that is indexed by State.
	StateCount
)

func (s State) String() string {
	return [...]string{"Ignored", "Bound", "Unbound", "Stale", "Blocked", "Failed"}[s]
}

// Step is a change to an object. The empty one is none.
type Step string

// The steps.
const (
	// Bind records the target's node.
	Bind Step = "Bind"
	// Mark starts the wait.
	Mark Step = "Mark"
	// Clear ends it.
	Clear Step = "Clear"
	// Release removes a record that no longer applies.
	Release Step = "Release"
	// Inspect has the executor check whether a waiting volume has come into use.
	Inspect Step = "Inspect"
	// Delete deletes the target.
	Delete Step = "Delete"
	// Reap deletes one of its dead pods.
	Reap Step = "Reap"
)

// Deletes reports whether the step deletes an object, and does not just change our record on it.
func (s Step) Deletes() bool { return s == Delete || s == Reap }

// Decision is what should become of one target.
type Decision struct {
	State State
	// Step is what to do now. A Delete still has to be admitted.
	Step Step
	// Binding is the record that the target should carry, and Label whether it should carry the Stale label.
	Binding *ownership.Binding
	Label   bool
	// Deadline is when a Stale target's grace period ends. It is zero under Disabled.
	Deadline time.Time
	// Missing is set when the target's machine has left, and Removed when no Node has taken its place.
	Missing, Removed bool
	// Approved is set on a Missing target whose node went before the policy's hold was approved.
	Approved bool
	// Replaced is set when the target is now bound to a different machine from the recorded one.
	Replaced bool
	// Ambiguous is set on an Unbound target whose hostname several Nodes have.
	Ambiguous bool
	// ReturnedFrom is the earlier binding. It is set only the first time that the target's node is seen to be back.
	ReturnedFrom *ownership.Binding
	// RenamedTo is set on a Stale volume whose machine has registered under this other name. Its data is still there, so it is kept.
	RenamedTo string
}

// Node names the node that the target is bound to, if there is one.
func (d Decision) Node() string {
	if d.Binding == nil {
		return ""
	}
	return d.Binding.Node
}
