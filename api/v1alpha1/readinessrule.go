package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ReadinessRule is a gate: it keeps a taint on each node whose conditions or hardware are not right.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=nodemuster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is at most 63 characters, as it is part of an override's annotation key"
// +kubebuilder:printcolumn:name=Taint,type=string,JSONPath=`.spec.taint.key`
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.enforcementMode`,priority=1
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Selected,type=integer,JSONPath=`.status.nodes.selected`
// +kubebuilder:printcolumn:name=Closed,type=integer,JSONPath=`.status.closedNodes`
// +kubebuilder:printcolumn:name=Held,type=integer,JSONPath=`.status.nodes.held`
// +kubebuilder:printcolumn:name=Unknown,type=integer,JSONPath=`.status.nodes.unknown`
// +kubebuilder:printcolumn:name=Failed,type=integer,JSONPath=`.status.nodes.failed`
// +kubebuilder:printcolumn:name=Dry-Run,type=boolean,JSONPath=`.spec.dryRun`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ReadinessRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What a node must meet, and the taint that it carries until it does.
	Spec ReadinessRuleSpec `json:"spec"`
	// Where the gate stands across the fleet.
	// +optional
	Status ReadinessRuleStatus `json:"status,omitzero"`
}

// ReadinessRuleList is what listing the kind returns.
//
// +kubebuilder:object:root=true
type ReadinessRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ReadinessRule `json:"items"`
}

// ReadinessRuleSpec says what a node must meet, and the taint that it carries until it does.
//
// +kubebuilder:validation:XValidation:rule="(has(self.conditions) && size(self.conditions) > 0) || (has(self.checks) && size(self.checks) > 0)",message="nothing to check: set conditions, checks or both"
type ReadinessRuleSpec struct {
	NodeRuleSpec `json:",inline"`
	// Node conditions that must hold.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []ConditionRequirement `json:"conditions,omitempty"`
	// Whether all of the conditions must hold, or any one.
	// +optional
	// +kubebuilder:default=allOf
	ConditionPolicy ConditionPolicy `json:"conditionPolicy,omitempty"`
	// Expressions that must all hold as well.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Checks []Check `json:"checks,omitempty"`
	// Whether the gate may close again once it has opened: at any time, never, or after a reboot.
	// +optional
	// +kubebuilder:default=continuous
	EnforcementMode EnforcementMode `json:"enforcementMode,omitempty"`
	// The taint that a closed node carries.
	Taint Taint `json:"taint"`
	// How long an open node must keep failing before it is closed.
	// +optional
	FailAfter *Duration `json:"failAfter,omitempty"`
	// How long a node that was closed must keep passing before it is opened again. A first opening does not wait.
	// +optional
	RecoverAfter *Duration `json:"recoverAfter,omitempty"`
	// How many open nodes the rule may have closed at a time: a number, or a percentage of the selected nodes, rounded up.
	// Absent means 10% for NoExecute or with a nodeCondition, and otherwise 50% and at least 3.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// The type of a Node condition for a repairer to read. It is True while the gate is open, False on a closed node that
	// passed the present checks and conditions and now fails them, and Unknown on any other closed node.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="!(self.lowerAscii() in ['ready', 'memorypressure', 'diskpressure', 'pidpressure', 'networkunavailable'])",message="that condition is the kubelet's own"
	NodeCondition string `json:"nodeCondition,omitempty"`
	// Whether a node that failed while in use opens when it passes again, or only after `muster accept`. Absent means Automatic.
	// +optional
	Recovery Recovery `json:"recovery,omitempty"`
}

// ConditionRequirement asks for one node condition.
type ConditionRequirement struct {
	// The condition's type.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`
	// The status that it must have.
	// +kubebuilder:validation:Enum=True;False;Unknown
	RequiredStatus corev1.ConditionStatus `json:"requiredStatus"`
	// The status that a node without the condition counts as having. Absent means Unknown.
	// +optional
	// +kubebuilder:validation:Enum=True;False;Unknown
	DefaultStatus corev1.ConditionStatus `json:"defaultStatus,omitempty"`
}

// Check is a named expression that must be true.
type Check struct {
	// What a failure is reported as.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// The expression.
	Expression Expression `json:"expression"`
}

// Taint is identified by its key and effect.
type Taint struct {
	// The taint's key.
	Key Key `json:"key"`
	// The taint's value.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
	Value string `json:"value,omitempty"`
	// The taint's effect.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`
	// Ignored. It is here so that any NodeReadinessRule's taint is valid.
	// +optional
	TimeAdded *metav1.Time `json:"timeAdded,omitempty"`
}

// ConditionPolicy says how a rule's conditions combine.
// +kubebuilder:validation:Enum=allOf;anyOf
type ConditionPolicy string

// The condition policies.
const (
	AllOf ConditionPolicy = "allOf"
	AnyOf ConditionPolicy = "anyOf"
)

// EnforcementMode says when a gate that has opened may close again.
// +kubebuilder:validation:Enum=continuous;bootstrap-only;per-boot
type EnforcementMode string

// The enforcement modes.
const (
	Continuous    EnforcementMode = "continuous"
	BootstrapOnly EnforcementMode = "bootstrap-only"
	PerBoot       EnforcementMode = "per-boot"
)

// Recovery says what opens a node that has failed.
// +kubebuilder:validation:Enum=Automatic;Manual
type Recovery string

// The ways to recover.
const (
	Automatic Recovery = "Automatic"
	Manual    Recovery = "Manual"
)

// ReadinessRuleStatus says where a gate stands across the fleet.
type ReadinessRuleStatus struct {
	NodeRuleStatus `json:",inline"`
	// Nodes that carry the taint for this rule.
	// +optional
	ClosedNodes *int32 `json:"closedNodes,omitempty"`
	// What enforcing the rule would do. Set only in a dry run.
	// +optional
	DryRunResults *DryRunResults `json:"dryRunResults,omitempty"`
}

// DryRunResults says what enforcing a gate would do.
type DryRunResults struct {
	// Nodes that the rule selects.
	AffectedNodes int32 `json:"affectedNodes"`
	// Nodes that would get the taint, within maxUnavailable.
	TaintsToAdd int32 `json:"taintsToAdd"`
	// Nodes that would lose the taint.
	TaintsToRemove int32 `json:"taintsToRemove"`
	// Nodes that lack one of the rule's conditions.
	RiskyOperations int32 `json:"riskyOperations"`
	// The same in words.
	Summary string `json:"summary"`
}
