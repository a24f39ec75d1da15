package ownership

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

// ReconfiguringTaint is the key of the NoSchedule taint that a node has while a NICPolicy changes its adapters.
// cluster-autoscaler ignores keys in this domain, so a tainted node does not stop its group from growing.
const ReconfiguringTaint = "status-taint.cluster-autoscaler.kubernetes.io/nodemuster-reconfiguring"

// NICs lists the devices that NICPolicies have configured or attached. Deleting a policy changes no device, so these
// lists outlast the policies that they name.
type NICs struct {
	// Adapters is sorted by address.
	Adapters []Adapter `json:"adapters,omitempty"`
	ENIs     []ENI     `json:"enis,omitempty"`
}

// Adapter is a physical function whose virtual functions are ours. It is recorded before the first write to the device.
type Adapter struct {
	Address string `json:"address"`
	// Policy is the name of the NICPolicy that last configured it.
	Policy string `json:"policy"`
	// Want is the configuration that may be restored with no slot, as after a reboot. A node that has a slot records its
	// new configuration only once that has worked, so this is zero while the adapter's first one is being tried.
	sriov.Want
	// Changing is set from when the node takes a slot for this adapter until the adapter is seen to be sound. It outlasts
	// the policy's entry, so a node that has failed takes its slot back after a mistyped selector, a rename or a restore.
	Changing bool `json:"changing,omitempty"`
}

// ENI is a network interface that a NICPolicy has attached on AWS.
type ENI struct {
	ID     string `json:"id"`
	Policy string `json:"policy"`
	MAC    string `json:"mac"`
	// Address is the ENI's primary address, with the prefix length of its subnet.
	Address netip.Prefix `json:"address"`
	// SubnetID is the one that the policy named when the ENI was first recorded. Empty means that of the primary ENI.
	SubnetID string `json:"subnetID,omitempty"`
	// PCIAddress is where the probe last saw the MAC. It identifies the device while a pod has its interface.
	PCIAddress string `json:"pciAddress,omitempty"`
}

// Rollout is a node's part in rolling out an SR-IOV policy. Specs are given by a Digest.
type Rollout struct {
	// Slot is the spec for which the node has a slot under maxUnavailable, and Since is when it took that.
	Slot  string    `json:"slot,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Proved is the last spec that worked on the node while it had a slot. Other nodes wait until some node has proved
	// the current spec.
	Proved string `json:"proved,omitempty"`
	// RetryAt is when a node that gave its slot up, because its functions were in use, may ask for one again.
	RetryAt time.Time `json:"retryAt,omitzero"`
}

func (r Rollout) equal(other Rollout) bool {
	return r.Slot == other.Slot && r.Since.Equal(other.Since) && r.Proved == other.Proved && r.RetryAt.Equal(other.RetryAt)
}

// Adapter returns the entry for the physical function at an address.
func (n NICs) Adapter(address string) (Adapter, bool) {
	if i := slices.IndexFunc(n.Adapters, func(adapter Adapter) bool { return adapter.Address == address }); i >= 0 {
		return n.Adapters[i], true
	}
	return Adapter{}, false
}

// IsZero reports whether no device is listed.
func (n NICs) IsZero() bool { return len(n.Adapters)+len(n.ENIs) == 0 }

func (n NICs) equal(other NICs) bool {
	return slices.Equal(n.Adapters, other.Adapters) && slices.Equal(n.ENIs, other.ENIs)
}

// maxNICs is more adapters, and more ENIs, than any machine takes.
const maxNICs = 512

func (n NICs) check() error {
	if max(len(n.Adapters), len(n.ENIs)) > maxNICs {
		return errors.New("it lists too many NICs")
	}
	return nil
}
