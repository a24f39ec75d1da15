package cleanup

import (
	"fmt"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/services/policy"
)

// The reasons that report a settled outcome, and no fault.
const (
	ReasonUnbound = "Unbound"
	ReasonBlocked = "Blocked"
	ReasonHeld    = "TooManyMissingNodes"
)

// Note is something to tell an operator: an Event, a line of a plan, or a failure in a status.
type Note struct {
	// Reason is one word.
	Reason, Message string
	Warning         bool
}

// ExplainStep says why a decision writes the target's record.
func (p *Policy) ExplainStep(t *Target, d Decision) Note {
	before, node := t.Recorded, d.Node()
	if d.Binding == nil {
		return Note{Reason: "Released", Message: "it is no longer a target on node " + before.Node}
	}
	samePin := before != nil && before.TargetUID == t.UID && (before.Node == node || p.byHostname() && before.Hostname == t.Pin)
	switch {
	case d.Step == Mark && !d.Removed:
		return Note{"NodeReplaced", fmt.Sprintf("node %s is now a different machine; deletion is due %s", node, p.due(d)), true}
	case d.Step == Mark:
		return Note{Reason: "Stale", Message: fmt.Sprintf("node %s is gone; deletion is due %s", node, p.due(d))}
	case samePin && before.Machine.Differs(d.Binding.Machine):
		return Note{"NodeReplaced", fmt.Sprintf("node %s is now a different machine; the target is kept, and bound to that", node), true}
	case samePin && d.Step == Clear:
		return Note{Reason: "NodeReturned", Message: fmt.Sprintf("node %s is back, so the target is kept", node)}
	default:
		return Note{Reason: "Bound", Message: "it is bound to node " + node}
	}
}

func (p *Policy) due(d Decision) string {
	if p.Mode == policy.CleanupImmediate {
		return "at once"
	}
	return "at " + d.Deadline.Format(time.RFC3339)
}

// ExplainState says what is wrong with an Unbound, Blocked or Failed target. For any other it is the zero Note.
func (p *Policy) ExplainState(t *Target, d Decision) Note {
	switch {
	case d.State == Blocked && len(t.Finalizers) == 0:
		return Note{ReasonBlocked, "its deletion has begun, but waits for a kubelet or a controller to confirm it", true}
	case d.State == Blocked:
		return Note{ReasonBlocked, "its deletion waits for finalizers: " + strings.Join(t.Finalizers, ", "), true}
	case d.State == Failed && t.Failure != nil:
		return Note{"ExpressionFailed", t.Failure.Error(), true}
	case d.State == Failed:
		return Note{"UnreadableRecord", fmt.Sprintf("cannot use the annotation %s: %v", policy.BindingPrefix+p.Name, t.Unreadable), true}
	case d.State != Unbound:
		return Note{}
	case t.Pin == "":
		return Note{Reason: ReasonUnbound, Message: p.pinField() + " gave an empty string"}
	case d.Ambiguous:
		return Note{Reason: ReasonUnbound, Message: fmt.Sprintf("several nodes have the hostname %q", t.Pin)}
	default:
		return Note{Reason: ReasonUnbound, Message: fmt.Sprintf("%s gave %q, and no such node has been seen", p.pinField(), t.Pin)}
	}
}
