package node

import (
	"slices"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// recordGateEvents records an Event for each gate that has closed or reopened between two versions of a Node. It
// compares Nodes and does not use the executor's results, because a patch can be applied although its call failed. A
// new node that is only waiting to pass for the first time gets no Event.
func (c *Controller) recordGateEvents(earlier, next *node.Node) {
	if earlier.GetAnnotations()[ownership.RecordAnnotation] == next.GetAnnotations()[ownership.RecordAnnotation] || next.RecordErr != nil {
		return
	}
	ref := &pb.ObjectRef{ApiVersion: "v1", Kind: "Node", Name: next.GetName(), Uid: next.GetUid()}
	wasTainted := func(key ownership.Key) bool { _, present := key.ValueOn(earlier.Node); return present }
	for id, entry := range next.Record.Rules {
		before, closure := earlier.Record.Rules[id].Gate.Closed, entry.Gate.Closed
		if closure == nil || closure.Reason == node.AwaitingReport || before != nil && before.Reason == closure.Reason {
			continue
		}
		if ownership.KindOf(id) == v1alpha1.KindNICPolicy {
			c.env.Events.Normal(ref, "Reconfiguring", id+" is "+closure.Reason)
		} else if closure.WasOpen || !closure.Devices.IsZero() || !slices.ContainsFunc(entry.Keys, wasTainted) {
			c.env.Events.Warning(ref, "GateClosed", id+" closed the node: "+closure.Reason)
		}
	}
	for id, entry := range earlier.Record.Rules {
		switch {
		case entry.Gate.Closed == nil || !entry.Gate.Disrupted() || next.Record.Rules[id].Gate.Closed != nil:
		case ownership.KindOf(id) == v1alpha1.KindNICPolicy:
			c.env.Events.Normal(ref, "ReconfiguringEnded", id+" no longer taints the node")
		default:
			c.env.Events.Normal(ref, "GateOpened", id+" no longer closes the node")
		}
	}
}
