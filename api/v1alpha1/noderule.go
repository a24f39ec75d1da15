package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeRuleSpec is what the policies that select nodes share.
type NodeRuleSpec struct {
	// The nodes that the rule applies to. Absent means every node.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist'])",message="operator must be In, NotIn, Exists or DoesNotExist"
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// Evaluate the rule and report in its status, but leave the nodes, and what the rule owns on them, as they are.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
}

// Key is the key of a label, an annotation, a resource or a taint.
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
// +kubebuilder:validation:XValidation:rule="!self.startsWith('nodemuster.io/') && !self.contains('.nodemuster.io/')",message="keys under nodemuster.io are nodemuster's own"
type Key string

// Expression is CEL source.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=4096
type Expression string
