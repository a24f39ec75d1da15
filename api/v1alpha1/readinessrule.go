package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ReadinessRule is a gate: it taints each node that fails its conditions or checks, and removes the taint once the node passes.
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

	// The spec says what a node must meet, and which taint it has until it does.
	Spec ReadinessRuleSpec `json:"spec"`
	// The status says how many nodes the gate has closed, and what is wrong on
	// any node.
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
	// The Node conditions that a node must meet for the gate to be open.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=32
	Conditions []ConditionRequirement `json:"conditions,omitempty"`
	// With allOf, a node must meet all of the conditions. With anyOf, one is
	// enough.
	// +optional
	// +kubebuilder:default=allOf
	ConditionPolicy ConditionPolicy `json:"conditionPolicy,omitempty"`
	// CEL expressions that must all be true as well, whatever conditionPolicy
	// says.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Checks []Check `json:"checks,omitempty"`
	// When the gate may close again once it has opened on a node. With continuous
	// it may close at any time, with bootstrap-only never, and with per-boot only
	// after a reboot.
	// +optional
	// +kubebuilder:default=continuous
	EnforcementMode EnforcementMode `json:"enforcementMode,omitempty"`
	// The taint that a node has while the gate is closed.
	Taint Taint `json:"taint"`
	// How long an open node must keep failing before the gate closes it, such as
	// 30s or 10m. By default there is no wait.
	// +optional
	FailAfter *Duration `json:"failAfter,omitempty"`
	// How long a closed node must keep passing before the gate opens again, such
	// as 10m or 1d. By default there is no wait. A node that passes for the first
	// time never waits.
	// +optional
	RecoverAfter *Duration `json:"recoverAfter,omitempty"`
	// How many nodes that were in use the gate may keep closed at one time. It is
	// a number, or a percentage of the selected nodes, rounded up. The default is
	// 10% if the effect is NoExecute or nodeCondition is set. Otherwise it is
	// 50%, and at least 3.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// The type of a Node condition for the gate to set, so that a repairer can
	// read it. The condition is True while the gate is open. It is False on a
	// closed node that once passed the gate's present checks and conditions and
	// now fails them. It is Unknown on any other closed node.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="!(self.lowerAscii() in ['ready', 'memorypressure', 'diskpressure', 'pidpressure', 'networkunavailable'])",message="that condition is the kubelet's own"
	NodeCondition string `json:"nodeCondition,omitempty"`
	// What opens a node that failed while it was in use. With Automatic, which is
	// the default, it opens when it passes again. With Manual, it also waits for
	// `muster accept`.
	// +optional
	Recovery Recovery `json:"recovery,omitempty"`
}

// ConditionRequirement asks for one node condition.
type ConditionRequirement struct {
	// The condition's type, such as Ready.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=316
	Type string `json:"type"`
	// The status that the condition must have.
	// +kubebuilder:validation:Enum=True;False;Unknown
	RequiredStatus corev1.ConditionStatus `json:"requiredStatus"`
	// The status to assume for a node that does not have the condition. The
	// default is Unknown.
	// +optional
	// +kubebuilder:validation:Enum=True;False;Unknown
	DefaultStatus corev1.ConditionStatus `json:"defaultStatus,omitempty"`
}

// Check is a named expression that must be true.
type Check struct {
	// The check's name, which messages and Events use when it fails.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// A CEL expression that is true on a node that passes the check. It can use
	// `devices`, `gpus`, `nics`, `missing`, `faults`, `pci`, `host`, `features`
	// and `node`. It must give a bool.
	// For example: size(missing) == 0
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
	// What the taint does to pods that do not tolerate it. NoExecute evicts those
	// that are running.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`
	// This field is ignored. It exists so that a taint copied from a
	// NodeReadinessRule is valid.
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
	// The names of the first ten of those nodes. `muster explain NODE` says why one is closed.
	// +optional
	// +kubebuilder:validation:MaxItems=10
	FirstClosedNodes []string `json:"firstClosedNodes,omitempty"`
	// What enforcing the rule would do. Set only in a dry run.
	// +optional
	DryRunResults *DryRunResults `json:"dryRunResults,omitempty"`
}

// DryRunResults says what enforcing a gate would do.
type DryRunResults struct {
	// The number of nodes that the rule selects.
	AffectedNodes int32 `json:"affectedNodes"`
	// The number of nodes that would get the taint, as far as maxUnavailable
	// allows.
	TaintsToAdd int32 `json:"taintsToAdd"`
	// The number of nodes that would lose the taint.
	TaintsToRemove int32 `json:"taintsToRemove"`
	// The number of nodes that do not report one of the rule's conditions.
	RiskyOperations int32 `json:"riskyOperations"`
	// A sentence that sums up those numbers.
	Summary string `json:"summary"`
}
