package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DeviceNetwork creates a Multus NetworkAttachmentDefinition of the same name, called its attachment, and keeps it up to date.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced,categories=nodemuster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Resource,type=string,JSONPath=`.spec.resourceName`
// +kubebuilder:printcolumn:name=Attachment,type=string,JSONPath=`.status.attachment`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Dry-Run,type=boolean,JSONPath=`.spec.dryRun`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type DeviceNetwork struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The spec says how the attachment is configured, and which namespace it goes
	// in.
	Spec DeviceNetworkSpec `json:"spec"`
	// The status says whether the attachment is in place.
	// +optional
	Status DeviceNetworkStatus `json:"status,omitzero"`
}

// DeviceNetworkList is what listing the kind returns.
//
// +kubebuilder:object:root=true
type DeviceNetworkList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DeviceNetwork `json:"items"`
}

// DeviceNetworkSpec says what the attachment should say, and where it goes.
//
// The rules that read oldSelf refuse a combination only when it is new. A network that was stored
// with one before the rule existed can still be edited.
//
// +kubebuilder:validation:XValidation:rule="[has(self.sriov), has(self.infiniband), has(self.ovs), has(self.hostDevice)].exists_one(set, set)",message="set exactly one of sriov, infiniband, ovs and hostDevice"
// +kubebuilder:validation:XValidation:rule="has(self.resourceName) || has(self.ovs) && has(self.ovs.bridge) || has(self.hostDevice) && (has(self.hostDevice.device) || has(self.hostDevice.pciAddress))",message="set resourceName, unless ovs.bridge, hostDevice.device or hostDevice.pciAddress says what to attach"
// +kubebuilder:validation:XValidation:rule="!(has(self.resourceName) && has(self.hostDevice) && (has(self.hostDevice.device) || has(self.hostDevice.pciAddress))) || oldSelf.hasValue() && has(oldSelf.value().resourceName) && has(oldSelf.value().hostDevice) && (has(oldSelf.value().hostDevice.device) || has(oldSelf.value().hostDevice.pciAddress))",optionalOldSelf=true,message="set resourceName or name a device in hostDevice, not both: a pod gets only one of the two devices"
// +kubebuilder:validation:XValidation:rule="!(has(self.infiniband) && has(self.ipam) && has(self.ipam.type) && self.ipam.type == 'dhcp') || oldSelf.hasValue() && has(oldSelf.value().infiniband) && has(oldSelf.value().ipam) && has(oldSelf.value().ipam.type) && oldSelf.value().ipam.type == 'dhcp'",optionalOldSelf=true,message="the ib-sriov plugin refuses dhcp: choose another ipam.type"
// +kubebuilder:validation:XValidation:rule="!has(self.infiniband) || !has(self.infiniband.rdmaIsolation) || !self.infiniband.rdmaIsolation || !has(self.metaPlugins) || self.metaPlugins.all(plugin, plugin.type != 'rdma')",message="set infiniband.rdmaIsolation or chain the rdma plugin, not both: each moves the RDMA device into the pod"
type DeviceNetworkSpec struct {
	// The extended resource that a pod's device comes from, with its prefix, such
	// as example.com/vfs.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self.contains('/')",message="must have its prefix, as in example.com/vfs"
	ResourceName Key `json:"resourceName,omitempty"`
	// The namespace to put the attachment in. Only a network in nodemuster's own
	// namespace may set it.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$`
	NetworkNamespace string `json:"networkNamespace,omitempty"`
	// Set this to attach an Ethernet virtual function, with the sriov plugin.
	// +optional
	SRIOV *SRIOV `json:"sriov,omitempty"`
	// Set this to attach an InfiniBand virtual function, with the ib-sriov
	// plugin.
	// +optional
	InfiniBand *InfiniBand `json:"infiniband,omitempty"`
	// Set this to attach a port on an Open vSwitch bridge, with the ovs plugin.
	// +optional
	OVS *OVS `json:"ovs,omitempty"`
	// Set this to move a whole network device into the pod, with the host-device
	// plugin.
	// +optional
	HostDevice *HostDevice `json:"hostDevice,omitempty"`
	// The IPAM plugin's configuration. It is copied into the attachment
	// unchanged.
	// +optional
	IPAM *IPAM `json:"ipam,omitempty"`
	// The run-time arguments that the main plugin takes, such as ips, mac and
	// infinibandGUID.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Capabilities map[string]bool `json:"capabilities,omitempty"`
	// The plugins to run after the main one, in order. Each one's configuration
	// is copied into the attachment unchanged.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	MetaPlugins []MetaPlugin `json:"metaPlugins,omitempty"`
	// If true, the network takes over an attachment of the same name that was
	// made by hand or has another owner.
	// +optional
	TakeOver bool `json:"takeOver,omitempty"`
	// If true, the network only shows its configuration in its status, and leaves
	// attachments as they are.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
}

// DeviceNetworkStatus says whether the attachment is in place.
type DeviceNetworkStatus struct {
	Status `json:",inline"`
	// The network's attachment, as namespace/name. It is set once the network
	// owns the attachment that its spec asks for.
	// +optional
	Attachment string `json:"attachment,omitempty"`
	// That attachment's UID. It lets the network recognise the attachment even if
	// an edit removes its annotations.
	// +optional
	AttachmentUID types.UID `json:"attachmentUID,omitempty"`
	// The CNI configuration that the attachment would have. It is set only in a
	// dry run.
	// +optional
	RenderedConfig string `json:"renderedConfig,omitempty"`
}
