package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The conditions that every policy reports.
const (
	// ConditionReady says that the policy is valid and is being applied, or previewed.
	ConditionReady = "Ready"
	// ConditionDegraded says that some of the policy's work is failing or held.
	ConditionDegraded = "Degraded"
)

// MaxFailures bounds the failures that one status lists.
const MaxFailures = 10

// Status is what every policy reports.
type Status struct {
	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Ready and Degraded.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodeRuleStatus is what a policy that selects nodes reports.
type NodeRuleStatus struct {
	Status `json:",inline"`
	// Where the selected nodes stand.
	// +optional
	Nodes NodeCounts `json:"nodes"`
	// Nodes on which a LabelRule's `when` holds, or a DevicePool or a NICPolicy finds a device. A gate has closedNodes instead.
	// +optional
	MatchedNodes *int32 `json:"matchedNodes,omitempty"`
	// Set while the rule's removals are held.
	// +optional
	Hold *Hold `json:"hold,omitempty"`
	// Set while the latest edit could still change more nodes than maxRemovals allows. A planner that starts then counts
	// the changed values as removals.
	// +optional
	EditPending bool `json:"editPending,omitempty"`
	// The first ten failed or held nodes, by name. A NICPolicy lists the nodes that only wait for a slot last.
	// +optional
	// +kubebuilder:validation:MaxItems=10
	Failures []Failure `json:"failures,omitempty"`
}

// NodeCounts sorts the selected nodes by state. The other counts add up to selected.
type NodeCounts struct {
	// Nodes that the selector matches.
	Selected int32 `json:"selected"`
	// Nodes that are as the rule wants them.
	Converged int32 `json:"converged"`
	// Nodes with a change to come; in a dry run, nodes that would change.
	Pending int32 `json:"pending"`
	// Nodes whose hardware the rule needs and is not known.
	Unknown int32 `json:"unknown"`
	// Nodes whose change a budget holds back.
	Held int32 `json:"held"`
	// Nodes on which the rule cannot do all that it says.
	Failed int32 `json:"failed"`
}

// Failure says what is wrong on one node.
type Failure struct {
	// The node's name.
	Node string `json:"node"`
	// The sort of failure, in one word.
	Reason string `json:"reason"`
	// The details.
	Message string `json:"message"`
}
