package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// LabelRule sets labels and annotations on nodes, from their hardware.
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
type LabelRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to set, and where.
	Spec LabelRuleSpec `json:"spec"`
	// How far the rule has got.
	// +optional
	Status NodeRuleStatus `json:"status,omitzero"`
}

// LabelRuleList is what listing the kind returns.
//
// +kubebuilder:object:root=true
type LabelRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []LabelRule `json:"items"`
}

// LabelRuleSpec says what to set, and where.
//
// +kubebuilder:validation:XValidation:rule="(has(self.labels) && size(self.labels) > 0) || (has(self.annotations) && size(self.annotations) > 0) || (has(self.resources) && size(self.resources) > 0) || has(self.labelsExpression)",message="set at least one label or annotation, a resource, or labelsExpression"
// +kubebuilder:validation:XValidation:rule="has(self.labelsExpression) == (has(self.keyPrefixes) && size(self.keyPrefixes) > 0)",message="labelsExpression and keyPrefixes go together"
type LabelRuleSpec struct {
	NodeRuleSpec `json:",inline"`
	// A condition that a selected node must meet as well. Absent means true.
	// +optional
	When Expression `json:"when,omitempty"`
	// The labels to set.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XValidation:rule="!has(self.value) || (size(self.value) <= 63 && self.value.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'))",message="a label's value is at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
	Labels []Setting `json:"labels,omitempty"`
	// An expression that gives more labels, as a map of up to 512 keys to their values.
	// +optional
	LabelsExpression Expression `json:"labelsExpression,omitempty"`
	// The prefixes that those keys may have, such as nvidia.com/.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=316
	KeyPrefixes []string `json:"keyPrefixes,omitempty"`
	// The namespaces whose NodeFeature objects are in `features`, besides the node's feature files. Whoever can write
	// such an object there can label any node through this rule.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	FeatureNamespaces []string `json:"featureNamespaces,omitempty"`
	// The extended resources to set. Each value is a whole number, which may have a suffix such as Mi.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XValidation:rule="!has(self.overridable) || !self.overridable",message="a resource cannot be overridable"
	Resources []Setting `json:"resources,omitempty"`
	// The annotations to set.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +kubebuilder:validation:MaxItems=64
	Annotations []Setting `json:"annotations,omitempty"`
	// Take over these keys where someone else has set them.
	// +optional
	TakeOver bool `json:"takeOver,omitempty"`
	// How many nodes may lose a key of this rule within ten minutes: a number, or a percentage, rounded up, of the nodes that
	// carry its keys or have just lost them. Past that, all of the rule's removals are held. Absent means 10%, and at least 3.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	MaxRemovals *intstr.IntOrString `json:"maxRemovals,omitempty"`
}

// Setting is one label, annotation or resource.
//
// +kubebuilder:validation:XValidation:rule="has(self.value) != has(self.valueExpression)",message="set exactly one of value and valueExpression"
type Setting struct {
	// The key.
	Key Key `json:"key"`
	// A fixed value.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Value *string `json:"value,omitempty"`
	// An expression that gives the value, as a string.
	// +optional
	ValueExpression Expression `json:"valueExpression,omitempty"`
	// Let a value that a person sets stand. Removing theirs brings ours back.
	// +optional
	Overridable bool `json:"overridable,omitempty"`
}
