package edit

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// names lists a collection for shell completion. It connects first, because cobra runs no PreRunE for a completion.
func (c *cluster) names(ctx context.Context, resource schema.GroupVersionResource, prefix string) (names []string) {
	if c.metadata == nil && c.connect() != nil {
		return nil
	}
	// Version 0 is answered from the API server's cache.
	list, err := c.metadata.Resource(resource).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil
	}
	for _, object := range list.Items {
		names = append(names, prefix+object.Name)
	}
	return names
}

func (c *cluster) completeNode(ctx context.Context, _ []string, _ string) []string {
	return c.names(ctx, corev1.SchemeGroupVersion.WithResource("nodes"), "")
}

func (c *cluster) completeGate(ctx context.Context, _ []string, typed string) []string {
	var prefix string
	if strings.HasPrefix(typed, gatePrefix) {
		prefix = gatePrefix
	}
	return c.names(ctx, v1alpha1.KindReadinessRule.Resource(), prefix)
}

// completePolicy offers KIND/NAME for every kind that can be approved. A shell drops whatever does not start with the
// typed text, so the kind keeps the spelling in which it was typed.
func (c *cluster) completePolicy(ctx context.Context, _ []string, typed string) (names []string) {
	if spelling, _, found := strings.Cut(typed, "/"); found {
		if kind, err := parseKind(spelling); err == nil {
			return c.names(ctx, kind.Resource(), spelling+"/")
		}
		return nil
	}
	for _, info := range approvableKinds() {
		for _, spelling := range []string{string(info.Kind), strings.ToLower(string(info.Kind)), info.Plural} {
			if strings.HasPrefix(spelling, typed) {
				names = append(names, c.names(ctx, info.Kind.Resource(), spelling+"/")...)
				break
			}
		}
	}
	return names
}
