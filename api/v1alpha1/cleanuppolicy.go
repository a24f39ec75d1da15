package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// CleanupPolicy deletes the objects that were bound to a node, once that node has left for good.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=nodemuster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name is at most 63 characters, as it is part of an annotation key on each target"
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=`.spec.target.kind`
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.status.mode`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Bound,type=integer,JSONPath=`.status.targets.bound`
// +kubebuilder:printcolumn:name=Unbound,type=integer,JSONPath=`.status.targets.unbound`
// +kubebuilder:printcolumn:name=Stale,type=integer,JSONPath=`.status.targets.stale`
// +kubebuilder:printcolumn:name=Held,type=integer,JSONPath=`.status.targets.held`
// +kubebuilder:printcolumn:name=Blocked,type=integer,JSONPath=`.status.targets.blocked`
// +kubebuilder:printcolumn:name=Next-Deadline,type=string,JSONPath=`.status.nextDeadline`
// +kubebuilder:printcolumn:name=Dry-Run,type=boolean,JSONPath=`.spec.dryRun`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type CleanupPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to delete, and how long after its node has gone.
	Spec CleanupPolicySpec `json:"spec"`
	// Where the targets stand.
	// +optional
	Status CleanupPolicyStatus `json:"status,omitzero"`
}

// CleanupPolicyList is what listing the kind returns.
//
// +kubebuilder:object:root=true
type CleanupPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CleanupPolicy `json:"items"`
}

// CleanupPolicySpec says what to delete, and how long after its node has gone.
//
// +kubebuilder:validation:XValidation:rule="has(self.nodeName) != has(self.hostname)",message="set exactly one of nodeName and hostname"
// +kubebuilder:validation:XValidation:rule="!has(self.deleteClaim) || !self.deleteClaim || (self.target.apiVersion == 'v1' && self.target.kind == 'PersistentVolume')",message="deleteClaim is only for PersistentVolumes"
type CleanupPolicySpec struct {
	// The objects to clean up.
	Target CleanupTarget `json:"target"`
	// Gives the name of the Node that `object` is pinned to.
	// +optional
	NodeName Expression `json:"nodeName,omitempty"`
	// Gives the kubernetes.io/hostname label of the Node that `object` is pinned to.
	// +optional
	Hostname Expression `json:"hostname,omitempty"`
	// Whether to wait out the grace period, delete at once, or do nothing. Absent follows --cleanup-removed-nodes.
	// +optional
	Mode CleanupMode `json:"mode,omitempty"`
	// How long a node may be gone before its targets are deleted. Absent means 24h.
	// +optional
	GracePeriod *Duration `json:"gracePeriod,omitempty"`
	// The same for a node of one of cloudProviders. Absent means 30m, or gracePeriod if that is set and longer.
	// +optional
	CloudGracePeriod *Duration `json:"cloudGracePeriod,omitempty"`
	// The providers whose removed nodes do not come back, as a provider id names them. Absent means aws and oci.
	// +optional
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=63
	CloudProviders []string `json:"cloudProviders,omitzero"`
	// The finalizers to strip from a target's dead pods.
	// +optional
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=317
	PodFinalizers []string `json:"podFinalizers,omitempty"`
	// Every deletion is held while more nodes than this are missing: a number, or a percentage
	// of the nodes that the targets are bound to, rounded up. Absent means 25%.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	MaxMissingNodes *intstr.IntOrString `json:"maxMissingNodes,omitempty"`
	// Go on with the cleanup when the node's name comes back on a different machine, as local volumes need.
	// +optional
	DeleteIfReplaced bool `json:"deleteIfReplaced,omitempty"`
	// Delete the claim that a PersistentVolume is bound to along with it.
	// +optional
	DeleteClaim bool `json:"deleteClaim,omitempty"`
	// Report in the status what would be deleted and when, and write nothing else.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
}

// CleanupTarget selects objects of one kind.
//
// +kubebuilder:validation:XValidation:rule="!(self.apiVersion == 'v1' && self.kind in ['Node', 'Namespace']) && !(self.apiVersion.startsWith('apiextensions.k8s.io/') && self.kind == 'CustomResourceDefinition')",message="Nodes, Namespaces and CustomResourceDefinitions are never cleaned up"
type CleanupTarget struct {
	// For example v1, or example.com/v1.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z]([-a-z0-9]*[a-z0-9])?$`
	APIVersion string `json:"apiVersion"`
	// For example PersistentVolume.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// Only objects with these labels.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist'])",message="operator must be In, NotIn, Exists or DoesNotExist"
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Only objects in these namespaces. Absent means all; an empty list is refused, as it could mean none.
	// +optional
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=63
	Namespaces []string `json:"namespaces,omitzero"`
	// Only objects for which this is true.
	// +optional
	When Expression `json:"when,omitempty"`
}

// GroupVersionKind is the kind that the target names.
func (t CleanupTarget) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(t.APIVersion, t.Kind)
}

// CleanupMode says when a removed node's targets are deleted.
// +kubebuilder:validation:Enum=Auto;Immediate;Disabled
type CleanupMode string

// The cleanup modes.
const (
	CleanupAuto      CleanupMode = "Auto"
	CleanupImmediate CleanupMode = "Immediate"
	CleanupDisabled  CleanupMode = "Disabled"
)

// CleanupPolicyStatus says where a policy's targets stand.
type CleanupPolicyStatus struct {
	Status `json:",inline"`
	// The mode in force, given --cleanup-removed-nodes.
	// +optional
	Mode CleanupMode `json:"mode,omitempty"`
	// The targets, by state.
	// +optional
	Targets TargetCounts `json:"targets"`
	// Set while maxMissingNodes holds the policy's deletions. It counts every missing node.
	// +optional
	Hold *Hold `json:"hold,omitempty"`
	// When the first stale target's grace period ends.
	// +optional
	NextDeadline *metav1.Time `json:"nextDeadline,omitempty"`
	// The first twenty deletions to come, soonest first. In a dry run, those that would come.
	// +optional
	// +kubebuilder:validation:MaxItems=20
	Deletions []Deletion `json:"deletions,omitempty"`
	// The first ten failed, blocked or unbound targets.
	// +optional
	// +kubebuilder:validation:MaxItems=10
	Failures []TargetFailure `json:"failures,omitempty"`
}

// MaxDeletions bounds the deletions that one status lists.
const MaxDeletions = 20

// TargetCounts sorts a policy's targets by state.
type TargetCounts struct {
	// Targets whose node exists.
	Bound int32 `json:"bound"`
	// Targets that were never seen with a live node. They are never deleted.
	Unbound int32 `json:"unbound"`
	// Targets whose node is gone, and that wait to be deleted.
	Stale int32 `json:"stale"`
	// The stale targets that maxMissingNodes holds back.
	Held int32 `json:"held"`
	// Targets, and dead pods of targets, whose deletion finalizers hold up.
	Blocked int32 `json:"blocked"`
	// Targets on which an expression fails, or whose record cannot be read. They are left as they are.
	Failed int32 `json:"failed"`
}

// Deletion is an object that is to be deleted.
type Deletion struct {
	// The object's kind and name.
	Object string `json:"object"`
	// The node that it was bound to.
	Node string `json:"node"`
	// When it is due. Absent means at once.
	// +optional
	At *metav1.Time `json:"at,omitempty"`
	// Why it is held back, if it is.
	// +optional
	Held string `json:"held,omitempty"`
}

// TargetFailure says what is wrong with one target.
type TargetFailure struct {
	// The object's kind and name.
	Object string `json:"object"`
	// The sort of failure, in one word.
	Reason string `json:"reason"`
	// The details.
	Message string `json:"message"`
}
