package kube

// MetadataPatch is a merge patch for any object. If it has a UID and a resource version, the API server
// applies it only to that version of that object.
type MetadataPatch struct {
	Metadata PatchedMetadata `json:"metadata"`
}

// PatchedMetadata is the metadata in a MetadataPatch. A label or annotation whose value is nil is removed.
type PatchedMetadata struct {
	UID             string             `json:"uid,omitempty"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
	Finalizers      []string           `json:"finalizers,omitzero"`
}
