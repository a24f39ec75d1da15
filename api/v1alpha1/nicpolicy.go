package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// NICPolicy makes NICs exist on nodes, by creating SR-IOV virtual functions or by attaching network interfaces on AWS.
// A DevicePool then publishes them. Deleting a NICPolicy changes no device.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=nodemuster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Selected,type=integer,JSONPath=`.status.nodes.selected`
// +kubebuilder:printcolumn:name=Matched,type=integer,JSONPath=`.status.matchedNodes`
// +kubebuilder:printcolumn:name=Converged,type=integer,JSONPath=`.status.nodes.converged`
// +kubebuilder:printcolumn:name=Pending,type=integer,JSONPath=`.status.nodes.pending`
// +kubebuilder:printcolumn:name=Held,type=integer,JSONPath=`.status.nodes.held`
// +kubebuilder:printcolumn:name=Unknown,type=integer,JSONPath=`.status.nodes.unknown`
// +kubebuilder:printcolumn:name=Failed,type=integer,JSONPath=`.status.nodes.failed`
// +kubebuilder:printcolumn:name=Dry-Run,type=boolean,JSONPath=`.spec.dryRun`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type NICPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which NICs each node should have.
	Spec NICPolicySpec `json:"spec"`
	// How far the policy has got.
	// +optional
	Status NodeRuleStatus `json:"status,omitzero"`
}

// NICPolicyList is what listing the kind returns.
//
// +kubebuilder:object:root=true
type NICPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NICPolicy `json:"items"`
}

// NICPolicySpec says which NICs each node should have.
//
// +kubebuilder:validation:XValidation:rule="has(self.sriov) != has(self.aws)",message="set exactly one of sriov and aws"
type NICPolicySpec struct {
	NodeRuleSpec `json:",inline"`

	// Creates virtual functions on the node's adapters. The nodes need muster-provisioner.
	// +optional
	SRIOV *VirtualFunctions `json:"sriov,omitempty"`
	// Attaches elastic network interfaces (ENIs) to the node's EC2 instance. The executor needs AWS credentials.
	// +optional
	AWS *ENIs `json:"aws,omitempty"`
	// How many nodes may be reconfigured behind a taint at once: a number, or a percentage of the selected nodes, rounded up.
	// Absent means 1, and 0 pauses a rollout. Attaching ENIs disrupts nothing, so it has no such limit.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// VirtualFunctions says how to configure the virtual functions of some adapters.
type VirtualFunctions struct {
	// A CEL expression that is true for each physical function to configure. It can use `device`, which is the one being
	// considered, and also `devices`, `gpus`, `nics`, `missing`, `faults`, `pci`, `host`, `features` and `node`. It must give a bool.
	// For example: device.vendorId == "15b3"
	Select Expression `json:"select"`
	// How many virtual functions each adapter should have. 0 removes them.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2048
	NumVFs int32 `json:"numVfs"`
	// The MTU of the virtual functions. The adapter's own MTU is raised to it, and is never lowered. Absent leaves both alone.
	// +optional
	// +kubebuilder:validation:Minimum=68
	// +kubebuilder:validation:Maximum=65535
	MTU int32 `json:"mtu,omitempty"`
	// The driver of the virtual functions, such as vfio-pci. It must already be loaded. Absent means the kernel's own.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`
	Driver string `json:"driver,omitempty"`
	// Lets the policy configure the NIC that carries the default route, and its bond mates. Their links may go down for a moment.
	// +optional
	IncludePrimary bool `json:"includePrimary,omitempty"`
	// Lets the policy change adapters whose virtual functions something else created.
	// +optional
	TakeOver bool `json:"takeOver,omitempty"`
}

// ENIs says which elastic network interfaces (ENIs) to attach.
type ENIs struct {
	// How many ENIs this policy attaches to each node. None is ever detached, so a lower count applies only to new nodes.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=128
	Count int32 `json:"count"`
	// The subnet of new ENIs. It must be in the node's zone. Absent means that of the node's primary ENI.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^subnet-[0-9a-z-]+$`
	SubnetID string `json:"subnetID,omitempty"`
	// The security groups of new ENIs. Absent means those of the node's primary ENI.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=64
	// +kubebuilder:validation:items:Pattern=`^sg-[0-9a-z-]+$`
	SecurityGroupIDs []string `json:"securityGroupIDs,omitempty"`
}
