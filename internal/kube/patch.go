package kube

import corev1 "k8s.io/api/core/v1"

// MetadataPatch is a merge patch for any object. With a UID and a version, it lands on that version alone.
type MetadataPatch struct {
	Metadata PatchedMetadata `json:"metadata"`
}

// PatchedMetadata removes each key whose value is nil.
type PatchedMetadata struct {
	UID             string             `json:"uid,omitempty"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
	Finalizers      []string           `json:"finalizers,omitzero"`
}

// NodePatch is a merge patch for a Node.
type NodePatch struct {
	MetadataPatch

	Spec struct {
		Taints []corev1.Taint `json:"taints"`
	} `json:"spec,omitzero"`
	Status struct {
		Capacity    map[string]*string `json:"capacity"`
		Allocatable map[string]*string `json:"allocatable"`
	} `json:"status,omitzero"`
}
