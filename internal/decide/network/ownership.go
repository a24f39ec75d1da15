package network

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// holder returns the network that an attachment belongs to, which may no longer exist. An attachment
// that is absent, hand-made or has an owner of another kind belongs to none.
func (c *Cluster) holder(at Key) (Key, bool) {
	live := c.Attachments[at]
	if live == nil || foreignOwner(at, live) != nil {
		return Key{}, false
	}
	if holder, recorded := ownership.RecordedNetwork(live.GetRecord(), at); recorded {
		return holder, true
	}
	for _, n := range c.Requesters(at) {
		if string(n.Status.AttachmentUID) == live.GetUid() {
			return n.Key(), true
		}
	}
	return Key{}, false
}

// foreignOwner goes by name, because a restore leaves our own reference with a UID that no longer exists.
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
	holder, held := c.holder(n.Target())
	return held && holder == n.Key()
}

// OwnerUID returns the UID of the network that one of our attachments is deleted with. It is empty for an
// attachment that was orphaned, and for one that was restored and has not been seen with its network since.
func OwnerUID(attachment *pb.Attachment) types.UID {
	if owners := attachment.GetOwners(); len(owners) > 0 {
		return types.UID(owners[0].GetUid())
	}
	return types.UID(attachment.GetRemoteOwnerUid())
}

// orphaned reports whether an attachment must stay, whatever has become of its holder.
func (c *Cluster) orphaned(at, holder Key) bool {
	owner := OwnerUID(c.Attachments[at])
	return owner == "" || owner == c.Orphaning[holder]
}

// abandoned reports whether an attachment's holder has been deleted, or wants it elsewhere, and has not orphaned it.
func (c *Cluster) abandoned(at, holder Key) bool {
	n := c.Networks[holder]
	return !c.orphaned(at, holder) && (n == nil || c.enforces(n) && n.Target() != at)
}

// conflict says what keeps a network from the attachment that it asks for, if anything does.
func (c *Cluster) conflict(n *Network) string {
	at := n.Target()
	live := c.Attachments[at]
	if live.GetTerminating() {
		return fmt.Sprintf("the attachment %s is being deleted, and a finalizer holds it", at)
	}
	if live != nil && !n.Spec.TakeOver {
		const remedy = "; delete it, or set takeOver"
		holder, held := c.holder(at)
		switch owner := foreignOwner(at, live); {
		case owner != nil:
			return fmt.Sprintf("the attachment %s belongs to the %s %s"+remedy, at, owner.GetKind(), owner.GetName())
		case !held:
			return fmt.Sprintf("the attachment %s was not made by nodemuster"+remedy, at)
		case holder != n.Key() && c.orphaned(at, holder):
			return fmt.Sprintf("the attachment %s was left by the DeviceNetwork %s"+remedy, at, holder)
		case holder != n.Key() && !c.abandoned(at, holder):
			return fmt.Sprintf("the attachment %s belongs to the DeviceNetwork %s", at, holder)
		}
	}
	rivals := c.Requesters(at)
	if i := slices.IndexFunc(rivals, func(rival *Network) bool { return rival != n && c.enforces(rival) && c.beats(rival, n) }); i >= 0 {
		return fmt.Sprintf("the attachment %s belongs to the DeviceNetwork %s", at, rivals[i].Key())
	}
	return ""
}

// beats settles two claims on one attachment. Winning never weakens a claim, so they cannot take turns.
func (c *Cluster) beats(a, b *Network) bool {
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
