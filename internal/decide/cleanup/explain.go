package cleanup

import (
	"fmt"
	"strings"
	"time"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// The reasons that report a known outcome rather than a fault.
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
func (p *Policy) ExplainStep(totals *Totals, t *Target, d Decision) Note {
	before, node := t.Recorded, d.Node()
	switch {
	case d.Binding == nil && t.Selected && before.TargetUID == t.UID && t.cameIntoUse(before):
		return Note{"InUse", fmt.Sprintf("it has come into use since node %s went, so it is kept, and is no longer bound", before.Node), true}
	case d.Binding == nil:
		return Note{Reason: "Released", Message: "it is no longer a target on node " + before.Node}
	case d.State != Bound && d.State != Stale:
		return Note{Reason: "Released", Message: "it is no longer a target on node " + node + ", but the record stays, so that no other policy deletes it"}
	}
	sameNode := before != nil && before.TargetUID == t.UID && (before.Node == node || p.byHostname() && before.Hostname == t.NodeKey)
	switch {
	case d.Step == Mark && same(before, d.Binding) && totals.NeedsHoldEndRecorded(t, d):
		return Note{Reason: "Postponed", Message: fmt.Sprintf("other nodes are returning, so node %s may too; deletion is now due %s", node, p.due(totals, d))}
	case d.Step == Mark && !d.Removed:
		return Note{"NodeReplaced", fmt.Sprintf("node %s is now a different machine; deletion is due %s", node, p.due(totals, d)), true}
	case d.Step == Mark:
		return Note{Reason: "Stale", Message: fmt.Sprintf("node %s is gone; deletion is due %s", node, p.due(totals, d))}
	case sameNode && d.Replaced:
		return Note{"NodeReplaced", fmt.Sprintf("node %s is now a different machine; the target is kept, and bound to that", node), true}
	case sameNode && d.Step == Clear:
		return Note{Reason: "NodeReturned", Message: fmt.Sprintf("node %s is back, so the target is kept", node)}
	default:
		return Note{Reason: "Bound", Message: "it is bound to node " + node}
	}
}

func (p *Policy) due(totals *Totals, d Decision) string {
	if p.Mode == v1alpha1.CleanupImmediate && p.RecoveryEnds(totals, d).IsZero() {
		return "at once"
	}
	return "at " + p.Due(totals, d).Format(time.RFC3339)
}

// ExplainPod says what reaping one of the owner's pods comes to.
func (p *Policy) ExplainPod(owner string, d Decision, pod *Pod) Note {
	why := "it has finished, and belongs to " + owner + ", which is being deleted"
	if d.Removed {
		why = "it belongs to " + owner + ", and node " + d.Node() + " is gone"
	}
	if foreign := p.foreignFinalizers(pod); len(foreign) > 0 {
		return Note{ReasonBlocked, why + "; its deletion waits for finalizers that spec.podFinalizers does not list: " + strings.Join(foreign, ", "), true}
	}
	return Note{Reason: "Reaped", Message: why}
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
		return Note{"UnreadableRecord", fmt.Sprintf("cannot use the annotation %s: %v", ownership.BindingPrefix+p.Name, t.Unreadable), true}
	case d.State != Unbound:
		return Note{}
	case t.NodeKey == "":
		return Note{Reason: ReasonUnbound, Message: p.nodeKeyField() + " gave an empty string"}
	case d.Ambiguous:
		return Note{Reason: ReasonUnbound, Message: fmt.Sprintf("several nodes have the hostname %q", t.NodeKey)}
	default:
		return Note{Reason: ReasonUnbound, Message: fmt.Sprintf("%s gave %q, and there is no such node", p.nodeKeyField(), t.NodeKey)}
	}
}
