package ownership

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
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

// CleanupGrant is what a CleanupPolicy lets the executor do. It is all that the executor knows of one.
type CleanupGrant struct {
	// ByHostname is set when a Node with the binding's hostname counts as the target's node, whatever its name.
	ByHostname bool
	// IfReplaced allows a deletion although another machine has the node's name, and WithClaim that of a volume's claim.
	IfReplaced, WithClaim bool
	// PodFinalizers are those that may be stripped from a target's dead pods.
	PodFinalizers []string
}

// GrantOf returns what a policy allows for targets of one kind, or says why it allows nothing.
func GrantOf(policy *v1alpha1.CleanupPolicy, kind schema.GroupKind) (CleanupGrant, error) {
	switch spec := policy.Spec; {
	case spec.DryRun:
		return CleanupGrant{}, errors.New("the policy is a dry run")
	case spec.Mode == v1alpha1.CleanupDisabled:
		return CleanupGrant{}, errors.New("the policy is disabled")
	case spec.Target.GroupVersionKind().GroupKind() != kind:
		return CleanupGrant{}, fmt.Errorf("the policy does not name the kind %s", kind)
	default:
		return CleanupGrant{ByHostname: spec.Hostname != "", IfReplaced: spec.DeleteIfReplaced, WithClaim: spec.DeleteClaim, PodFinalizers: spec.PodFinalizers}, nil
	}
}

// CheckCleanupTarget refuses what may never be a target, by its kind or by its resource, which may be empty.
func CheckCleanupTarget(kind schema.GroupKind, resource string) error {
	for never, plural := range neverCleaned {
		if kind.Group == never.Group && (strings.EqualFold(kind.Kind, never.Kind) || strings.EqualFold(resource, plural)) {
			return fmt.Errorf("%ss are never cleaned up", never.Kind)
		}
	}
	return nil
}
