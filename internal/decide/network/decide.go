package network

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Reason is a network's state in one word, as its conditions give it.
type Reason string

// The states of a network.
const (
	Ready  Reason = "Ready"
	DryRun Reason = "DryRun"
	// Pending means that the attachment still has to be written. It is never shown in a status.
	Pending          Reason = "Pending"
	NamespaceMissing Reason = "NamespaceMissing"
	MultusMissing    Reason = "MultusMissing"
	Conflict         Reason = "Conflict"
	NotAllowed       Reason = "NotAllowed"
	Invalid          Reason = "Invalid"
	ReadFailed       Reason = "ReadFailed"
	WriteFailed      Reason = "WriteFailed"
)

// Verdict is the state of a network, with a message that explains it.
type Verdict struct {
	Reason  Reason
	Message string
}

// VerdictFor returns the current state of a network.
func (c *Cluster) VerdictFor(n *Network) Verdict {
	if blocker := c.blocker(n); blocker != nil {
		return *blocker
	}
	at := n.Target()
	change := c.write(n)
	switch {
	case n.Spec.DryRun && change == nil:
		return Verdict{DryRun, fmt.Sprintf("would leave the attachment %s as it is", at)}
	case n.Spec.DryRun:
		return Verdict{DryRun, fmt.Sprintf("would %s the attachment %s: %s", Verb(change), at, change.GetReason())}
	case change == nil:
		return Verdict{Ready, fmt.Sprintf("the attachment %s is up to date", at)}
	default:
		return Verdict{Pending, change.GetReason()}
	}
}

// blocker returns the reason why a network cannot have its attachment, or nil if nothing prevents it.
func (c *Cluster) blocker(n *Network) *Verdict {
	namespace := n.Target().Namespace
	terminating, exists := c.Namespaces[namespace]
	switch {
	case !c.allowed(n):
		return &Verdict{NotAllowed, fmt.Sprintf("only a network in the namespace %s may set networkNamespace", c.InstallNamespace)}
	case n.invalid != nil:
		return &Verdict{Invalid, n.invalid.Error()}
	case c.Unusable != nil:
		return c.Unusable
	case terminating:
		return &Verdict{NamespaceMissing, fmt.Sprintf("the namespace %s is being deleted", namespace)}
	// A network that is stored in the cluster proves that its own namespace exists, even if the watch on namespaces has
	// not shown it yet.
	case !exists && (namespace != n.Namespace || n.UID == ""):
		return &Verdict{NamespaceMissing, fmt.Sprintf("waiting for the namespace %s", namespace)}
	}
	if conflict := c.conflict(n); conflict != "" {
		return &Verdict{Conflict, conflict}
	}
	return nil
}

// Decide returns the action that one attachment needs, or nil if it needs none.
func (c *Cluster) Decide(at Key) *pb.AttachmentAction {
	if c.Unusable != nil {
		return nil
	}
	for _, n := range c.Requesters(at) {
		if c.enforces(n) && c.blocker(n) == nil {
			return c.write(n)
		}
	}
	return c.remove(at)
}

// write returns the action that creates or updates a network's attachment, or nil if the attachment is up to date. The
// caller has checked that nothing blocks the network.
func (c *Cluster) write(n *Network) *pb.AttachmentAction {
	at := n.Target()
	live, wanted := c.Attachments[at], n.wanted()
	if ownership.SameAttachment(live, wanted) {
		return nil
	}
	action := &pb.AttachmentAction{Namespace: at.Namespace, Name: at.Name, Network: n.Key().String(), Before: live, After: wanted}
	if live == nil {
		// The executor need not confirm the network before a create. A create overwrites nothing, and an attachment
		// that was created by mistake is found and removed later.
		action.Reason = "it does not exist"
		return action
	}
	action.ReliesOn = []*pb.ObjectRef{c.precondition(n.Key())}
	switch owning, owned := c.owningNetwork(at); {
	case owned && owning == n.Key() && live.GetConfig() == wanted.GetConfig() && OwnerUID(live) != n.UID:
		action.Reason = "it does not name the network as its owner"
	case owned && owning == n.Key():
		action.Reason = "it differs from the network"
	case owned && c.abandoned(at, owning):
		action.Reason = fmt.Sprintf("the network %s has given it up", owning)
		action.ReliesOn = append(action.ReliesOn, c.precondition(owning))
	default:
		action.Reason = "takeOver is set"
	}
	return action
}

// remove returns the action for an attachment that no network is writing: to delete it, to orphan it, or nil to leave
// it.
func (c *Cluster) remove(at Key) *pb.AttachmentAction {
	owning, owned := c.owningNetwork(at)
	live := c.Attachments[at]
	if !owned || live.GetTerminating() {
		return nil
	}
	// After a deletion with --cascade=orphan, the garbage collector removes the owner reference from each dependent. It
	// does not know our remote owner annotation, so we remove that ourselves.
	if live.GetRemoteOwnerUid() != "" && c.orphaned(at, owning) {
		kept := proto.CloneOf(live)
		kept.RemoteOwnerUid = ""
		return &pb.AttachmentAction{
			Namespace: at.Namespace, Name: at.Name, Network: owning.String(), Reason: "its network was deleted with --cascade=orphan",
			Before: live, After: kept,
		}
	}
	if !c.abandoned(at, owning) {
		return nil
	}
	reason := "its network has been deleted"
	if n := c.Networks[owning]; n != nil {
		// The old attachment stays until the new one exists, so a misspelt networkNamespace does not take it away from
		// pods.
		if !c.Owns(n) || c.blocker(n) != nil {
			return nil
		}
		reason = "its network has moved it to " + n.Target().Namespace
	}
	return &pb.AttachmentAction{
		Namespace: at.Namespace, Name: at.Name, Network: owning.String(), Reason: reason,
		Before: live, ReliesOn: []*pb.ObjectRef{c.precondition(owning)},
	}
}

// precondition describes a network as the decision saw it, which may be as absent. The executor checks that this is
// still true before it acts.
func (c *Cluster) precondition(key Key) *pb.ObjectRef {
	ref := &pb.ObjectRef{Kind: string(v1alpha1.KindDeviceNetwork), Namespace: key.Namespace, Name: key.Name}
	if n := c.Networks[key]; n != nil {
		ref.Uid, ref.Generation = string(n.UID), n.Generation
	}
	return ref
}

// Verb says what an action does: create, update or delete.
func Verb(action *pb.AttachmentAction) string {
	switch {
	case action.GetBefore() == nil:
		return "create"
	case action.GetAfter() == nil:
		return "delete"
	default:
		return "update"
	}
}
