package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// LabelRule sets labels, annotations and extended resources on nodes, according to their hardware.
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

	// The spec says which labels, annotations and resources to set, and on which
	// nodes.
	Spec LabelRuleSpec `json:"spec"`
	// The status says how many nodes the rule has reached, and what is wrong on
	// the others.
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
	// A CEL expression that must be true on a selected node for the rule to set
	// anything there. If you leave it out, the rule applies to every selected
	// node. It can use `devices`, `gpus`, `nics`, `missing`, `faults`, `pci`,
	// `host`, `features` and `node`. It must give a bool.
	// For example: size(gpus) > 0
	// +optional
	When Expression `json:"when,omitempty"`
	// The labels to set.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XValidation:rule="!has(self.value) || (size(self.value) <= 63 && self.value.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'))",message="a label's value is at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
	Labels []Setting `json:"labels,omitempty"`
	// A CEL expression that gives up to 512 more labels, for when the keys depend
	// on the hardware. Each key must start with one of keyPrefixes. It can use
	// `devices`, `gpus`, `nics`, `missing`, `faults`, `pci`, `host`, `features`
	// and `node`. It must give a map of strings to strings.
	// For example: gpus.map(g, "example.com/gpu-" + g.deviceId).toMap("true")
	// +optional
	LabelsExpression Expression `json:"labelsExpression,omitempty"`
	// The prefixes that the keys from labelsExpression may have, such as
	// nvidia.com/.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=316
	KeyPrefixes []string `json:"keyPrefixes,omitempty"`
	// The namespaces whose NodeFeature objects the CEL variable `features`
	// includes, besides the node's feature files. Anyone who can write such an
	// object in one of these namespaces can label any node through this rule.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	FeatureNamespaces []string `json:"featureNamespaces,omitempty"`
	// The extended resources to set. Each value is a whole number, which may have
	// a suffix such as Mi.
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
	// If true, the rule replaces a value that someone else has set for one of its
	// keys, and owns the key from then on.
	// +optional
	TakeOver bool `json:"takeOver,omitempty"`
	// How many nodes may lose a key of this rule, or have a label changed by an
	// edit, within ten minutes. If more are due, all of the rule's removals are
	// held until you run `muster approve`. It is a number, or a percentage of the
	// nodes that have the rule's keys or have just lost them, rounded up. The
	// default is 10%, and at least 3.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	MaxRemovals *intstr.IntOrString `json:"maxRemovals,omitempty"`
}

// Setting is one label, annotation or resource.
//
// +kubebuilder:validation:XValidation:rule="has(self.value) != has(self.valueExpression)",message="set exactly one of value and valueExpression"
type Setting struct {
	// The key to set, such as example.com/gpu.count.
	Key Key `json:"key"`
	// A fixed value. Set either this or valueExpression.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Value *string `json:"value,omitempty"`
	// A CEL expression that gives the value on each node. It can use `devices`,
	// `gpus`, `nics`, `missing`, `faults`, `pci`, `host`, `features` and `node`.
	// It must give a string.
	// For example: string(size(gpus))
	// +optional
	ValueExpression Expression `json:"valueExpression,omitempty"`
	// If true, a person may set another value for this key, and it stays. When
	// they remove it, the rule's value comes back.
	// +optional
	Overridable bool `json:"overridable,omitempty"`
}
