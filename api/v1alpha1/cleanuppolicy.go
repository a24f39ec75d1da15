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

	// The spec says what to delete, and how long after its node has gone.
	Spec CleanupPolicySpec `json:"spec"`
	// The status counts the targets, and lists the deletions that are coming.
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
	// The objects to clean up, which are called targets.
	Target CleanupTarget `json:"target"`
	// A CEL expression that gives the name of the Node that a target belongs to,
	// or an empty string if there is none. Set either this or hostname. It can
	// use only `object`, which is the target as the API server stores it. It must
	// give a string.
	// For example: object.spec.nodeName
	// +optional
	NodeName Expression `json:"nodeName,omitempty"`
	// A CEL expression that gives the kubernetes.io/hostname label of the Node
	// that a target belongs to, or an empty string if there is none. Set either
	// this or nodeName. It can use only `object`, which is the target as the API
	// server stores it. It must give a string.
	// For example: object.spec.nodeSelector["kubernetes.io/hostname"]
	// +optional
	Hostname Expression `json:"hostname,omitempty"`
	// With Auto, a target is deleted when its grace period ends. With Immediate,
	// it is deleted as soon as its node has gone. With Disabled, nothing is
	// deleted. The default comes from the planner's --cleanup-removed-nodes.
	// +optional
	Mode CleanupMode `json:"mode,omitempty"`
	// How long a node may be gone before its targets are deleted, such as 12h or
	// 30d. The default is 24h.
	// +optional
	GracePeriod *Duration `json:"gracePeriod,omitempty"`
	// The grace period for a node from one of cloudProviders. The default is 30m,
	// or gracePeriod if you have set that and it is longer.
	// +optional
	CloudGracePeriod *Duration `json:"cloudGracePeriod,omitempty"`
	// The cloud providers whose nodes do not come back once they are removed,
	// named as in a Node's provider id. The default is aws and oci.
	// +optional
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=63
	CloudProviders []string `json:"cloudProviders,omitzero"`
	// The finalizers to remove from a target's pods once their node has gone, so
	// that those pods can be deleted.
	// +optional
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=317
	PodFinalizers []string `json:"podFinalizers,omitempty"`
	// While more nodes than this are missing, all of the policy's deletions are
	// held. It is a number, or a percentage of the nodes that the targets are
	// bound to, rounded up. The default is 25%.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 1000000 : self.matches('^(100|[1-9]?[0-9])%$')",message="must be a number of nodes, or a percentage from 0% to 100%"
	MaxMissingNodes *intstr.IntOrString `json:"maxMissingNodes,omitempty"`
	// If true, the cleanup goes on when a different machine joins under the
	// node's name. Local volumes need this, because their data stayed on the old
	// machine.
	// +optional
	DeleteIfReplaced bool `json:"deleteIfReplaced,omitempty"`
	// If true, a PersistentVolume's claim is deleted together with the volume.
	// +optional
	DeleteClaim bool `json:"deleteClaim,omitempty"`
	// If true, the policy only reports in its status what it would delete and
	// when. It writes nothing else.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
}

// CleanupTarget selects objects of one kind.
//
// +kubebuilder:validation:XValidation:rule="!(self.apiVersion == 'v1' && self.kind in ['Node', 'Namespace']) && !(self.apiVersion.startsWith('apiextensions.k8s.io/') && self.kind == 'CustomResourceDefinition')",message="Nodes, Namespaces and CustomResourceDefinitions are never cleaned up"
type CleanupTarget struct {
	// The targets' API version, such as v1 or example.com/v1.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z]([-a-z0-9]*[a-z0-9])?$`
	APIVersion string `json:"apiVersion"`
	// The targets' kind, such as PersistentVolume.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`
	// If set, only objects with matching labels are targets.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist'])",message="operator must be In, NotIn, Exists or DoesNotExist"
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// If set, only objects in these namespaces are targets. An empty list is
	// refused, because it could mean either all or none.
	// +optional
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=63
	Namespaces []string `json:"namespaces,omitzero"`
	// A CEL expression that is true for each object that is a target. If you
	// leave it out, every selected object is one. It can use only `object`, which
	// is the object as the API server stores it. It must give a bool.
	// For example: has(object.spec.local)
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
	// The mode that is in force, once the planner's --cleanup-removed-nodes is
	// taken into account.
	// +optional
	Mode CleanupMode `json:"mode,omitempty"`
	// The number of targets in each state.
	// +optional
	Targets TargetCounts `json:"targets"`
	// This is set while maxMissingNodes holds the policy's deletions. Its count
	// includes every missing node.
	// +optional
	Hold *Hold `json:"hold,omitempty"`
	// When the first stale target's grace period ends.
	// +optional
	NextDeadline *metav1.Time `json:"nextDeadline,omitempty"`
	// The next twenty deletions, soonest first. In a dry run, these are the
	// deletions that would happen.
	// +optional
	// +kubebuilder:validation:MaxItems=20
	Deletions []Deletion `json:"deletions,omitempty"`
	// The first ten targets that are failed, blocked or unbound, each with the
	// reason.
	// +optional
	// +kubebuilder:validation:MaxItems=10
	Failures []TargetFailure `json:"failures,omitempty"`
}

// MaxDeletions bounds the deletions that one status lists.
const MaxDeletions = 20

// TargetCounts sorts a policy's targets by state.
type TargetCounts struct {
	// The number of targets whose node exists.
	Bound int32 `json:"bound"`
	// The number of targets that have never been seen with an existing node. They
	// are never deleted.
	Unbound int32 `json:"unbound"`
	// The number of targets whose node has gone, and that are waiting to be
	// deleted.
	Stale int32 `json:"stale"`
	// The number of stale targets whose deletion is held by maxMissingNodes.
	Held int32 `json:"held"`
	// The number of targets, and of their pods, that are being deleted but are
	// kept by finalizers.
	Blocked int32 `json:"blocked"`
	// The number of targets on which an expression fails, or whose record cannot
	// be read. They are left as they are.
	Failed int32 `json:"failed"`
}

// Deletion is an object that is to be deleted.
type Deletion struct {
	// The object's kind and name.
	Object string `json:"object"`
	// The node that the object was bound to.
	Node string `json:"node"`
	// When the deletion is due. If this is absent, it is due at once.
	// +optional
	At *metav1.Time `json:"at,omitempty"`
	// If something is stopping the deletion, this says what.
	// +optional
	Held string `json:"held,omitempty"`
}

// TargetFailure says what is wrong with one target.
type TargetFailure struct {
	// The object's kind and name.
	Object string `json:"object"`
	// The kind of failure, in one word.
	Reason string `json:"reason"`
	// A description of the failure.
	Message string `json:"message"`
}
