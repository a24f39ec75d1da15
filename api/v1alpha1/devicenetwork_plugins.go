package v1alpha1

// SRIOV configures the sriov plugin.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minTxRate) || !has(self.maxTxRate) || self.maxTxRate == 0 || self.minTxRate <= self.maxTxRate",message="minTxRate must not be above maxTxRate"
// +kubebuilder:validation:XValidation:rule="has(self.vlan) && self.vlan > 0 || (!has(self.vlanQoS) || self.vlanQoS == 0) && (!has(self.vlanProto) || self.vlanProto in ['802.1q', '802.1Q'])",message="vlanQoS and 802.1ad need a vlan"
type SRIOV struct {
	// The VLAN id. With 0, frames are untagged.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4094
	VLAN int32 `json:"vlan,omitempty"`
	// The VLAN priority.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=7
	VLANQoS int32 `json:"vlanQoS,omitempty"`
	// The VLAN protocol.
	// +optional
	// +kubebuilder:validation:Enum="802.1q";"802.1Q";"802.1ad";"802.1AD"
	VLANProto string `json:"vlanProto,omitempty"`
	// Whether to drop frames that have a forged source address. It is "on" or
	// "off", which must be quoted in YAML.
	// +optional
	SpoofChk Switch `json:"spoofChk,omitempty"`
	// Whether the pod may change the virtual function's address and make it
	// promiscuous. It is "on" or "off", which must be quoted in YAML.
	// +optional
	Trust Switch `json:"trust,omitempty"`
	// The virtual function's link state. With auto it follows the physical
	// function's link, with enable it is always up, and with disable it is always
	// down.
	// +optional
	LinkState LinkState `json:"linkState,omitempty"`
	// The guaranteed transmit rate, in Mb/s. With 0, no rate is guaranteed.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MinTxRate *int32 `json:"minTxRate,omitempty"`
	// The highest transmit rate, in Mb/s. With 0, there is no limit.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxTxRate *int32 `json:"maxTxRate,omitempty"`
	// How much the plugin logs.
	// +optional
	// +kubebuilder:validation:Enum=panic;error;warning;info;debug
	LogLevel string `json:"logLevel,omitempty"`
	// The file on the node that the plugin logs to.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	LogFile string `json:"logFile,omitempty"`
}

// InfiniBand configures the ib-sriov plugin.
type InfiniBand struct {
	// The virtual function's link state. With auto it follows the physical
	// function's link, with enable it is always up, and with disable it is always
	// down.
	// +optional
	LinkState LinkState `json:"linkState,omitempty"`
	// The partition that ib-kubernetes adds the virtual function to, in
	// hexadecimal, such as "0x12". It must be quoted in YAML.
	// +optional
	// +kubebuilder:validation:Pattern=`^0[xX][0-9a-fA-F]{1,4}$`
	PKey string `json:"pkey,omitempty"`
	// If true, a pod is attached only after ib-kubernetes has given it a GUID.
	// +optional
	IBKubernetesEnabled bool `json:"ibKubernetesEnabled,omitempty"`
	// If true, the virtual function's RDMA device is moved into the pod too. The
	// node's RDMA subsystem must be in exclusive mode.
	// +optional
	RDMAIsolation bool `json:"rdmaIsolation,omitempty"`
}

// OVS configures the ovs plugin. With neither vlan nor trunk, the port is a trunk of every VLAN.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.vlan) && has(self.trunk) && size(self.trunk) > 0) || oldSelf.hasValue() && has(oldSelf.value().vlan) && has(oldSelf.value().trunk) && size(oldSelf.value().trunk) > 0",optionalOldSelf=true,message="set vlan or trunk, not both: the plugin ignores vlan on a trunk"
// +kubebuilder:validation:XValidation:rule="!(has(self.trunk) && self.trunk.exists(entry, has(entry.minID) && entry.minID == 0)) || oldSelf.hasValue() && has(oldSelf.value().trunk) && oldSelf.value().trunk.exists(entry, has(entry.minID) && entry.minID == 0)",optionalOldSelf=true,message="the plugin ignores a trunk range that starts at 0: start it at 1, and add {id: 0} for untagged frames"
type OVS struct {
	// The bridge to add the port to. If you leave it out, the plugin uses the
	// bridge that the pod's device is connected to.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Bridge string `json:"bridge,omitempty"`
	// If set, the port is an access port on this VLAN. With 0, its frames are
	// untagged.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4095
	VLAN *int32 `json:"vlan,omitempty"`
	// The port's MTU.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	MTU int32 `json:"mtu,omitempty"`
	// The VLANs whose tagged frames the port carries.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=4096
	Trunk []Trunk `json:"trunk,omitempty"`
	// The interface's type in Open vSwitch, such as dpdk.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	InterfaceType string `json:"interfaceType,omitempty"`
}

// Trunk is one VLAN, a range of them, or both.
//
// +kubebuilder:validation:XValidation:rule="has(self.minID) == has(self.maxID) && (has(self.id) || has(self.minID))",message="set id, or minID and maxID"
// +kubebuilder:validation:XValidation:rule="!has(self.minID) || !has(self.maxID) || self.minID <= self.maxID",message="minID must not be above maxID"
type Trunk struct {
	// The id of a single VLAN.
	// +optional
	ID *TrunkID `json:"id,omitempty"`
	// The first VLAN id of a range.
	// +optional
	MinID *TrunkID `json:"minID,omitempty"`
	// The last VLAN id of a range.
	// +optional
	MaxID *TrunkID `json:"maxID,omitempty"`
}

// TrunkID is a VLAN id in a trunk.
// +kubebuilder:validation:Minimum=0
// +kubebuilder:validation:Maximum=4095
type TrunkID int32

// HostDevice configures the host-device plugin. With neither field, the pod gets the device that resourceName allots it.
//
// +kubebuilder:validation:XValidation:rule="!has(self.device) || !has(self.pciAddress)",message="set device or pciAddress, not both"
type HostDevice struct {
	// The interface's name on the node.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=127
	Device string `json:"device,omitempty"`
	// The device's PCI address, such as 0000:1a:00.0.
	// +optional
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`
	PCIAddress string `json:"pciAddress,omitempty"`
}

// Switch is "on" or "off", which YAML needs quoted.
// +kubebuilder:validation:Enum="on";"off"
type Switch string

// LinkState is a virtual function's link: as its physical function's, always up or always down.
// +kubebuilder:validation:Enum=auto;enable;disable
type LinkState string
