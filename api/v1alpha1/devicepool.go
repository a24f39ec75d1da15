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

	// Which devices to publish, and under what names.
	Spec DevicePoolSpec `json:"spec"`
	// How far the pool has got.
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
	// A condition on `device` that makes it a candidate.
	Select Expression `json:"select"`
	// How many devices each node should have. No more are published, and fewer are reported as a shortfall. Absent means all candidates.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=4096
	Count int32 `json:"count,omitempty"`
	// The extended resource whose capacity and allocatable count the chosen devices.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self.contains('/') && !self.contains('kubernetes.io/') && !self.startsWith('requests.')",message="must be an extended resource, such as example.com/nics"
	ResourceName Key `json:"resourceName,omitempty"`
	// The annotation that lists the chosen devices, as JSON.
	// +optional
	Annotation Key `json:"annotation,omitempty"`
	// An expression on `device` that gives its entry in that list.
	// +optional
	AnnotationExpression Expression `json:"annotationExpression,omitempty"`
	// Let the NIC that carries the default route, and its bond mates, be candidates.
	// +optional
	IncludePrimary bool `json:"includePrimary,omitempty"`
	// Take over the resource and the annotation where someone else has set them. A device plugin's resource is never taken.
	// +optional
	TakeOver bool `json:"takeOver,omitempty"`
	// How many nodes may lose a key of this rule within ten minutes: a number, or a percentage, rounded up, of the nodes that
	// carry its keys or have just lost them. Past that, all of the rule's removals are held. Absent means 10%, and at least 3.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	MaxRemovals *intstr.IntOrString `json:"maxRemovals,omitempty"`
}
