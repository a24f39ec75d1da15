// Package network decides which NetworkAttachmentDefinitions ("attachments") should exist for the DeviceNetworks
// ("networks") of a cluster, and what each should contain. It is pure: it reads a Cluster value and returns actions,
// and never calls the API server.
package network

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Key names a network or an attachment.
type Key = types.NamespacedName

// Cluster is a snapshot of everything that a decision reads.
type Cluster struct {
	// InstallNamespace is nodemuster's own namespace.
	InstallNamespace string
	Networks         map[Key]*Network
	Attachments      map[Key]*pb.Attachment
	// Namespaces maps each namespace to whether it is being deleted.
	Namespaces map[string]bool
	// Orphaning has the UID of each network that was seen being deleted with --cascade=orphan.
	Orphaning map[Key]types.UID
	// Unusable is set while no attachment can be managed at all, for example because Multus is not installed.
	Unusable *Verdict
}

// Network is a DeviceNetwork together with its rendered CNI configuration.
type Network struct {
	*v1alpha1.DeviceNetwork

	config  string
	invalid error
}

// New renders a network's configuration. If decoding the object failed, pass that error as unreadable, and the network
// is marked invalid instead.
func New(object *v1alpha1.DeviceNetwork, unreadable error) *Network {
	n := &Network{DeviceNetwork: object, invalid: unreadable}
	if unreadable == nil {
		n.config, n.invalid = Render(object.Name, &object.Spec)
	}
	return n
}

// Config is the rendered configuration, or empty if there is none.
func (n *Network) Config() string { return n.config }

// Key names the network.
func (n *Network) Key() Key { return Key{Namespace: n.Namespace, Name: n.Name} }

// Target names the attachment that the network asks for.
func (n *Network) Target() Key {
	return Key{Namespace: cmp.Or(n.Spec.NetworkNamespace, n.Namespace), Name: n.Name}
}

// wanted is the attachment that the network asks for.
func (n *Network) wanted() *pb.Attachment {
	wanted := &pb.Attachment{Config: n.config, ResourceName: string(n.Spec.ResourceName), Record: ownership.AttachmentRecord(n.Namespace, n.Target())}
	// An owner reference cannot cross namespaces: the garbage collector would take the owner for deleted, and delete
	// the attachment. An attachment in another namespace gets a remote owner annotation instead.
	if n.Target() == n.Key() {
		wanted.Owners = []*pb.ObjectRef{{ApiVersion: v1alpha1.GroupVersion.String(), Kind: string(v1alpha1.KindDeviceNetwork), Name: n.Name, Uid: string(n.UID)}}
	} else {
		wanted.RemoteOwnerUid = string(n.UID)
	}
	return wanted
}

func (c *Cluster) allowed(n *Network) bool {
	return n.Spec.NetworkNamespace == "" || n.Namespace == c.InstallNamespace
}

// enforces reports whether we may write a network's attachments. We may not while the network is being deleted, because
// we would put back the owner reference that --cascade=orphan removes.
func (c *Cluster) enforces(n *Network) bool {
	return c.allowed(n) && n.invalid == nil && !n.Spec.DryRun && n.DeletionTimestamp == nil
}

// Requesters returns the networks that ask for an attachment. There are at most two, both with the attachment's name:
// one in its namespace, and one in nodemuster's namespace that sets networkNamespace.
func (c *Cluster) Requesters(at Key) []*Network {
	var requesters []*Network
	if n := c.Networks[at]; n != nil && n.Target() == at {
		requesters = append(requesters, n)
	}
	if n := c.Networks[Key{Namespace: c.InstallNamespace, Name: at.Name}]; n != nil && n.Target() == at && n.Key() != at {
		requesters = append(requesters, n)
	}
	return requesters
}
