package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// DevicePool publishes some of each node's devices as an extended resource and an annotation.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=nodemuster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Resource,type=string,JSONPath=`.spec.resourceName`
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
type DevicePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The spec says which devices to publish, and under what names.
	Spec DevicePoolSpec `json:"spec"`
	// The status says how many nodes the pool has reached, and what is wrong on
	// the others.
	// +optional
	Status NodeRuleStatus `json:"status,omitzero"`
}

// DevicePoolList is what listing the kind returns.
//
// +kubebuilder:object:root=true
type DevicePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DevicePool `json:"items"`
}

// DevicePoolSpec says which devices to publish, and under what names.
//
// +kubebuilder:validation:XValidation:rule="has(self.resourceName) || has(self.annotation)",message="set resourceName, annotation or both"
// +kubebuilder:validation:XValidation:rule="has(self.annotation) || !has(self.annotationExpression)",message="annotationExpression needs annotation"
type DevicePoolSpec struct {
	NodeRuleSpec `json:",inline"`
	// A CEL expression that is true for each device that the pool may publish. It
	// can use `device`, which is the one being considered, and also `devices`,
	// `gpus`, `nics`, `missing`, `faults`, `pci`, `host`, `features` and `node`.
	// It must give a bool.
	// For example: size(device.nic.rdmaPorts) > 0
	Select Expression `json:"select"`
	// How many devices each node should have. The pool publishes no more than
	// this, and reports a shortfall on a node that has fewer. If you leave it
	// out, every selected device is published.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4096
	Count int32 `json:"count,omitempty"`
	// The extended resource to publish, such as example.com/nics. Its capacity on
	// each node is the number of devices that the pool has chosen there.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self.contains('/') && !self.contains('kubernetes.io/') && !self.startsWith('requests.')",message="must be an extended resource, such as example.com/nics"
	ResourceName Key `json:"resourceName,omitempty"`
	// The annotation that lists the chosen devices, as JSON.
	// +optional
	Annotation Key `json:"annotation,omitempty"`
	// A CEL expression that gives one device's entry in the annotation, in place
	// of the default entry. It can use `device`, which is the chosen device, and
	// also `devices`, `gpus`, `nics`, `missing`, `faults`, `pci`, `host`,
	// `features` and `node`. It must give a value that JSON can hold.
	// For example: {"pci": device.pciAddress}
	// +optional
	AnnotationExpression Expression `json:"annotationExpression,omitempty"`
	// If true, the pool may also choose the NIC that carries the default route,
	// and the NICs that are bonded with it.
	// +optional
	IncludePrimary bool `json:"includePrimary,omitempty"`
	// If true, the pool replaces the resource and the annotation where someone
	// else has set them. It never takes a device plugin's resource.
	// +optional
	TakeOver bool `json:"takeOver,omitempty"`
	// How many nodes may lose the pool's resource or annotation, or have the
	// resource lowered, within ten minutes. If more are due, all of the pool's
	// removals are held until you run `muster approve`. It is a number, or a
	// percentage of the nodes that have the pool's keys or have just lost them,
	// rounded up. The default is 10%, and at least 3.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	MaxRemovals *intstr.IntOrString `json:"maxRemovals,omitempty"`
}
