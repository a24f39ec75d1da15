package ownership

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// neverCleaned maps the kinds whose deletion takes much else with it to their resources.
var neverCleaned = map[schema.GroupKind]string{
	{Kind: "Node"}:      "nodes",
	{Kind: "Namespace"}: "namespaces",
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: "customresourcedefinitions",
}

// The kinds of target that hold data, and so are never deleted while they are in use.
var (
	VolumeKind = schema.GroupKind{Kind: "PersistentVolume"}
	ClaimKind  = schema.GroupKind{Kind: "PersistentVolumeClaim"}
)

// CheckCleanupTarget refuses what may never be a target, by its kind or by its resource, which may be empty.
func CheckCleanupTarget(kind schema.GroupKind, resource string) error {
	for never, plural := range neverCleaned {
		if kind.Group == never.Group && (strings.EqualFold(kind.Kind, never.Kind) || strings.EqualFold(resource, plural)) {
			return fmt.Errorf("%ss are never cleaned up", never.Kind)
		}
	}
	return nil
}
