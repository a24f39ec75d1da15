package network

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// owningNetwork returns the network that an attachment belongs to, which may no longer exist. It returns false if the
// attachment is absent, was made by hand, or has an owner of another kind.
func (c *Cluster) owningNetwork(at Key) (Key, bool) {
	live := c.Attachments[at]
	if live == nil || foreignOwner(at, live) != nil {
		return Key{}, false
	}
	if owning, recorded := ownership.RecordedNetwork(live.GetRecord(), at); recorded {
		return owning, true
	}
	for _, n := range c.Requesters(at) {
		if string(n.Status.AttachmentUID) == live.GetUid() {
			return n.Key(), true
		}
	}
	return Key{}, false
}

// foreignOwner returns an owner of the attachment that is not its DeviceNetwork, or nil. It compares names and not
// UIDs, because after a restore from backup our own reference has a UID that no longer exists.
func foreignOwner(at Key, live *pb.Attachment) *pb.ObjectRef {
	for _, owner := range live.GetOwners() {
		if owner.GetApiVersion() != v1alpha1.GroupVersion.String() || owner.GetKind() != string(v1alpha1.KindDeviceNetwork) || owner.GetName() != at.Name {
			return owner
		}
	}
	return nil
}

// Owns reports whether the attachment that a network asks for exists and is its own.
func (c *Cluster) Owns(n *Network) bool {
	owning, owned := c.owningNetwork(n.Target())
	return owned && owning == n.Key()
}

// OwnerUID returns the UID of the network that one of our attachments is deleted with. It is empty for an
// attachment that was orphaned, and for one that was restored and has not been seen with its network since.
func OwnerUID(attachment *pb.Attachment) types.UID {
	if owners := attachment.GetOwners(); len(owners) > 0 {
		return types.UID(owners[0].GetUid())
	}
	return types.UID(attachment.GetRemoteOwnerUid())
}

// orphaned reports whether an attachment has been detached from its network, and so must stay even if that network is
// gone.
func (c *Cluster) orphaned(at, owning Key) bool {
	owner := OwnerUID(c.Attachments[at])
	return owner == "" || owner == c.Orphaning[owning]
}

// abandoned reports whether an attachment is no longer wanted: its network has been deleted or now targets another
// namespace, and has not orphaned it.
func (c *Cluster) abandoned(at, owning Key) bool {
	n := c.Networks[owning]
	return !c.orphaned(at, owning) && (n == nil || c.enforces(n) && n.Target() != at)
}

// conflict explains why a network may not have the attachment that it asks for. It returns "" if it may.
func (c *Cluster) conflict(n *Network) string {
	at := n.Target()
	live := c.Attachments[at]
	if live.GetTerminating() {
		return fmt.Sprintf("the attachment %s is being deleted, and a finalizer holds it", at)
	}
	if live != nil && !n.Spec.TakeOver {
		const remedy = "; delete it, or set takeOver"
		owning, owned := c.owningNetwork(at)
		switch owner := foreignOwner(at, live); {
		case owner != nil:
			return fmt.Sprintf("the attachment %s belongs to the %s %s"+remedy, at, owner.GetKind(), owner.GetName())
		case !owned:
			return fmt.Sprintf("the attachment %s was not made by nodemuster"+remedy, at)
		case owning != n.Key() && c.orphaned(at, owning):
			return fmt.Sprintf("the attachment %s was left by the DeviceNetwork %s"+remedy, at, owning)
		case owning != n.Key() && !c.abandoned(at, owning):
			return fmt.Sprintf("the attachment %s belongs to the DeviceNetwork %s", at, owning)
		}
	}
	requesters := c.Requesters(at)
	if i := slices.IndexFunc(requesters, func(other *Network) bool { return other != n && c.enforces(other) && c.takesPrecedence(other, n) }); i >= 0 {
		return fmt.Sprintf("the attachment %s belongs to the DeviceNetwork %s", at, requesters[i].Key())
	}
	return ""
}

// takesPrecedence reports whether a wins over b when both ask for one attachment. Getting the attachment never makes a
// network rank lower, so the two cannot take it from each other in turn.
func (c *Cluster) takesPrecedence(a, b *Network) bool {
	switch {
	case a.Spec.TakeOver != b.Spec.TakeOver:
		return a.Spec.TakeOver
	case c.Owns(a) != c.Owns(b):
		return c.Owns(a)
	case a.CreationTimestamp.Equal(&b.CreationTimestamp):
		return a.Namespace == c.InstallNamespace
	case a.CreationTimestamp.IsZero() || b.CreationTimestamp.IsZero(): // An unsaved network is the newest.
		return b.CreationTimestamp.IsZero()
	default:
		return a.CreationTimestamp.Before(&b.CreationTimestamp)
	}
}
