package importer

import (
	"errors"
	"slices"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// sriovOperatorSpec holds the fields that sriov-network-operator's kinds of network share. Capabilities is a string of
// JSON. The kinds' other fields have the same names as those of our plugin structs, which are embedded to read them.
type sriovOperatorSpec struct {
	networkSpec

	Capabilities string `json:"capabilities"`
}

func (o options) sriovOperatorNetwork(r *result, source sriovOperatorSpec, spec *v1alpha1.DeviceNetworkSpec) error {
	return errors.Join(
		o.network(r, source.networkSpec, o.resourcePrefix, spec),
		parse("capabilities", source.Capabilities, &spec.Capabilities),
	)
}

func (o options) sriovNetwork(document []byte) (*result, error) {
	var source struct {
		sriovOperatorSpec
		v1alpha1.SRIOV
	}
	r, err := read(document, v1alpha1.KindDeviceNetwork, &source)
	if err != nil {
		return nil, err
	}
	return r, o.sriovOperatorNetwork(r, source.sriovOperatorSpec, &v1alpha1.DeviceNetworkSpec{SRIOV: &source.SRIOV})
}

func (o options) infiniBandNetwork(document []byte) (*result, error) {
	// The operator has none of our other InfiniBand fields. If a file sets one, it has never had any effect, so it is
	// not carried over.
	var source struct {
		sriovOperatorSpec

		LinkState v1alpha1.LinkState `json:"linkState"`
	}
	r, err := read(document, v1alpha1.KindDeviceNetwork, &source)
	if err != nil {
		return nil, err
	}
	return r, o.sriovOperatorNetwork(r, source.sriovOperatorSpec, &v1alpha1.DeviceNetworkSpec{InfiniBand: &v1alpha1.InfiniBand{LinkState: source.LinkState}})
}

func (o options) ovsNetwork(document []byte) (*result, error) {
	var source struct {
		sriovOperatorSpec
		v1alpha1.OVS
	}
	r, err := read(document, v1alpha1.KindDeviceNetwork, &source)
	if err == nil {
		err = dropIgnored(r, &source.OVS)
	}
	if err != nil {
		return nil, err
	}
	return r, o.sriovOperatorNetwork(r, source.sriovOperatorSpec, &v1alpha1.DeviceNetworkSpec{OVS: &source.OVS})
}

// dropIgnored removes the settings that have no effect on the port today. In a DeviceNetwork they would take effect, or be refused.
func dropIgnored(r *result, ovs *v1alpha1.OVS) error {
	switch {
	case ovs.VLAN == nil:
	case len(ovs.Trunk) > 0:
		ovs.VLAN = nil
		r.note("spec.vlan is dropped: the plugin ignores it beside spec.trunk")
	case *ovs.VLAN == 0:
		ovs.VLAN = nil
		r.note("spec.vlan is dropped: the operator leaves a 0 out, which makes the port a trunk of every VLAN, and it stays one; set ovs.vlan to 0 for an untagged port")
	}
	if len(ovs.Trunk) == 0 {
		return nil
	}
	for i := range ovs.Trunk {
		if entry := &ovs.Trunk[i]; entry.MinID == nil || *entry.MinID == 0 {
			if entry.MaxID != nil {
				r.note("the range in spec.trunk[%d] is dropped: the plugin ignores one that does not start at 1 or above", i)
			}
			entry.MinID, entry.MaxID = nil, nil
		}
	}
	// Carrying on with an empty list would open the port to every VLAN.
	if ovs.Trunk = slices.DeleteFunc(ovs.Trunk, func(entry v1alpha1.Trunk) bool { return entry == v1alpha1.Trunk{} }); len(ovs.Trunk) == 0 {
		return errors.New("the plugin finds no VLAN in spec.trunk, and refuses every pod: start each range at 1 or above")
	}
	return nil
}
