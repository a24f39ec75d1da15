package network

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/containernetworking/cni/libcni"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

const (
	cniVersion = "1.0.0"
	// maxConfig limits the size of a rendered configuration, which a dry run copies into its status.
	maxConfig = 256 << 10
)

// header has the fields at the top level of a configuration. A plugin inside a chain leaves them out.
type header struct {
	CNIVersion string `json:"cniVersion,omitempty"`
	Name       string `json:"name,omitempty"`
}

// common has the fields that every main plugin accepts.
type common struct {
	header

	Type         string          `json:"type"`
	Capabilities map[string]bool `json:"capabilities,omitempty"`
	IPAM         v1alpha1.IPAM   `json:"ipam"`
}

type sriovPlugin struct {
	common

	// These two are written even when 0, as sriov-network-operator writes them.
	VLAN      int32              `json:"vlan"`
	VLANQoS   int32              `json:"vlanQoS"`
	VLANProto string             `json:"vlanProto,omitempty"`
	SpoofChk  v1alpha1.Switch    `json:"spoofchk,omitempty"`
	Trust     v1alpha1.Switch    `json:"trust,omitempty"`
	LinkState v1alpha1.LinkState `json:"link_state,omitempty"`
	MinTxRate *int32             `json:"min_tx_rate,omitempty"`
	MaxTxRate *int32             `json:"max_tx_rate,omitempty"`
	LogLevel  string             `json:"logLevel,omitempty"`
	LogFile   string             `json:"logFile,omitempty"`
}

type infiniBandPlugin struct {
	common

	LinkState           v1alpha1.LinkState `json:"link_state,omitempty"`
	PKey                string             `json:"pkey,omitempty"`
	IBKubernetesEnabled bool               `json:"ibKubernetesEnabled,omitempty"`
	RDMAIsolation       bool               `json:"rdmaIsolation,omitempty"`
}

type ovsPlugin struct {
	common

	Bridge        string           `json:"bridge,omitempty"`
	VLAN          *int32           `json:"vlan,omitempty"`
	MTU           int32            `json:"mtu,omitempty"`
	Trunk         []v1alpha1.Trunk `json:"trunk,omitempty"`
	InterfaceType string           `json:"interface_type,omitempty"`
}

type hostDevicePlugin struct {
	common

	Device     string `json:"device,omitempty"`
	PCIAddress string `json:"pciBusID,omitempty"`
}

type chain struct {
	header

	Plugins []any `json:"plugins"`
}

// Render returns a network's CNI configuration. It returns an error if the CNI project's own parser rejects the result.
func Render(name string, spec *v1alpha1.DeviceNetworkSpec) (string, error) {
	top := header{CNIVersion: cniVersion, Name: name}
	shared := common{Capabilities: spec.Capabilities, IPAM: ptr.Deref(spec.IPAM, v1alpha1.IPAM{})}
	if shared.IPAM.Type == "" && len(shared.IPAM.Settings) > 0 {
		return "", errors.New("ipam has no type, so pods would get no address")
	}
	if len(spec.MetaPlugins) == 0 {
		shared.header = top
	}
	config, err := mainPlugin(spec, shared)
	if err != nil {
		return "", err
	}
	if len(spec.MetaPlugins) > 0 {
		plugins := []any{config}
		for _, plugin := range spec.MetaPlugins {
			plugins = append(plugins, plugin)
		}
		config = chain{top, plugins}
	}

	text, err := json.Marshal(config)
	switch {
	case err != nil:
	case len(text) > maxConfig:
		err = fmt.Errorf("the configuration is %d bytes, and the limit is %d KiB", len(text), maxConfig>>10)
	case len(spec.MetaPlugins) > 0:
		_, err = libcni.NetworkConfFromBytes(text)
	default:
		_, err = libcni.NetworkPluginConfFromBytes(text)
	}
	if err != nil {
		return "", err
	}
	return string(text), nil
}

// mainPlugin returns the configuration of the plugin that the spec selects. It is the only code that differs between
// the types of network.
func mainPlugin(spec *v1alpha1.DeviceNetworkSpec, shared common) (any, error) {
	as := func(cniType string) common { shared.Type = cniType; return shared }
	var plugins []any
	if s := spec.SRIOV; s != nil {
		plugins = append(plugins, sriovPlugin{
			common: as("sriov"), VLAN: s.VLAN, VLANQoS: s.VLANQoS, VLANProto: s.VLANProto, SpoofChk: s.SpoofChk, Trust: s.Trust,
			LinkState: s.LinkState, MinTxRate: s.MinTxRate, MaxTxRate: s.MaxTxRate, LogLevel: s.LogLevel, LogFile: s.LogFile,
		})
	}
	if s := spec.InfiniBand; s != nil {
		plugins = append(plugins, infiniBandPlugin{
			common: as("ib-sriov"), LinkState: s.LinkState, PKey: s.PKey, IBKubernetesEnabled: s.IBKubernetesEnabled, RDMAIsolation: s.RDMAIsolation,
		})
	}
	if s := spec.OVS; s != nil {
		plugin := ovsPlugin{common: as("ovs"), Bridge: s.Bridge, VLAN: s.VLAN, MTU: s.MTU, Trunk: s.Trunk, InterfaceType: s.InterfaceType}
		// On a trunk port, ovs-cni ignores vlan in ADD, but its CHECK then fails because the port lacks that tag.
		if len(s.Trunk) > 0 && ptr.Deref(s.VLAN, 0) == 0 {
			plugin.VLAN = nil
		}
		plugins = append(plugins, plugin)
	}
	if s := spec.HostDevice; s != nil {
		plugins = append(plugins, hostDevicePlugin{common: as("host-device"), Device: s.Device, PCIAddress: s.PCIAddress})
	}
	if len(plugins) != 1 {
		return nil, errors.New("set exactly one of sriov, infiniband, ovs and hostDevice")
	}
	return plugins[0], nil
}
