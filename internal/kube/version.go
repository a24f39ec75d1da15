package kube

import "k8s.io/apimachinery/pkg/util/resourceversion"

// IsOlder reports whether resource version a comes before b, on one kind of
// object. It is false when either is empty or malformed.
func IsOlder(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
