package kube

import (
	"bytes"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kubeletSetCapacity reports whether the kubelet was the last to change a resource's capacity.
// A kubelet sets an extended resource above zero only for a device plugin.
func kubeletSetCapacity(node *corev1.Node, resource string) bool {
	return slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return mentions(entry, resource) && isKubelet(entry) && owns(entry, "f:status", "f:capacity", "f:"+resource)
	})
}

// knownKubelets are the field managers of upstream Kubernetes, k3s and MicroK8s. Their names
// identify them even when another writer was the last to change the fields that isKubelet looks for.
var knownKubelets = []string{"kubelet", "k3s", "kubelite"}

// isKubelet reports whether an entry is the kubelet's. A field manager is named after its program,
// which a distribution may rename, so the kubelet is also recognised by the fields that only it updates.
// Older API servers record those fields for whoever created the Node, which may be a restore from backup.
func isKubelet(entry metav1.ManagedFieldsEntry) bool {
	updates := func(path ...string) bool {
		return entry.Subresource == "status" && mentions(entry, path[len(path)-1]) && owns(entry, path...)
	}
	return slices.Contains(knownKubelets, entry.Manager) ||
		updates("f:status", "f:conditions", `k:{"type":"Ready"}`, "f:lastHeartbeatTime") ||
		updates("f:status", "f:nodeInfo", "f:kubeletVersion")
}

// mentions reports whether an entry's raw fields contain a name. It runs on every Node event, and saves parsing most
// entries.
func mentions(entry metav1.ManagedFieldsEntry, field string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(field))
}

// owns reports whether an entry lists the field at a path. The entry must have FieldsV1.
func owns(entry metav1.ManagedFieldsEntry, path ...string) bool {
	fields := entry.FieldsV1.GetRawBytes()
	for _, step := range path {
		var children map[string]json.RawMessage
		if json.Unmarshal(fields, &children) != nil {
			return false
		}
		fields = children[step]
	}
	return fields != nil
}
