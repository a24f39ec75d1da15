// Package overlay says which policies there would be if some unsaved ones were applied. Every kind's preview starts here.
package overlay

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Policy is a policy in whatever form its decision uses. T is that form.
type Policy[T any] interface {
	// Meta returns the metadata that the API server keeps through an edit, such as the UID.
	Meta() metav1.ObjectMeta
	// Enforced returns a copy that has the given metadata and is not a dry run.
	Enforced(metav1.ObjectMeta) T
}

// Apply lays the unsaved policies over the saved ones, as `kubectl apply` would, and turns every dry run off.
// With prune, the saved ones that are not among them are deleted.
//
// A file's own metadata is ignored, except for its name: an edit keeps the saved policy's, and a new policy has no UID yet.
func Apply[K comparable, T Policy[T]](saved map[K]T, unsaved []T, keyOf func(T) K, prune bool, now time.Time) map[K]T {
	applied := make(map[K]T, len(saved)+len(unsaved))
	if !prune {
		for key, policy := range saved {
			applied[key] = policy.Enforced(policy.Meta())
		}
	}
	for _, policy := range unsaved {
		key, given := keyOf(policy), policy.Meta()
		meta := metav1.ObjectMeta{Namespace: given.Namespace, Name: given.Name, CreationTimestamp: metav1.NewTime(now)}
		if earlier, edited := saved[key]; edited {
			meta = earlier.Meta()
		}
		applied[key] = policy.Enforced(meta)
	}
	return applied
}
