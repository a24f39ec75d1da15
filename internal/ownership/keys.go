package ownership

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// Our annotations on a Node.
const (
	// RecordAnnotation holds what each rule owns on the node.
	RecordAnnotation = "nodemuster.io/record"
	// AcceptedAnnotation takes a new value whenever an operator accepts the node's hardware as it is.
	AcceptedAnnotation = "nodemuster.io/accepted"
	// OverridePrefix, followed by a ReadinessRule's name, holds an Override of that gate.
	OverridePrefix = "override.nodemuster.io/"
)

const nfdDomain = "feature.node.kubernetes.io"

// AllowedDomains are the domains under kubernetes.io and k8s.io in which rules may set keys.
type AllowedDomains []string

// DefaultAllowedDomains are node-feature-discovery's, node-readiness-controller's and the autoscalers'.
func DefaultAllowedDomains() AllowedDomains {
	return AllowedDomains{
		nfdDomain,
		"readiness.k8s.io",
		"startup-taint.cluster-autoscaler.kubernetes.io",
		"ignore-taint.cluster-autoscaler.kubernetes.io",
		"status-taint.cluster-autoscaler.kubernetes.io",
	}
}

// AddFlag registers --allowed-domains.
func (a *AllowedDomains) AddFlag(flags *pflag.FlagSet) {
	flags.StringSliceVar((*[]string)(a), "allowed-domains", DefaultAllowedDomains(),
		"domains under kubernetes.io and k8s.io in which rules may set keys, subdomains included")
}

// CheckKey returns an error if nodemuster may not write a label, annotation or taint with this key.
func (a AllowedDomains) CheckKey(key string) error {
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid key: %s", key, problems[0])
	}
	if IsBookkeeping(key) {
		return fmt.Errorf("%q is reserved: keys under %s are nodemuster's own", key, v1alpha1.GroupVersion.Group)
	}
	allowed := key == ReconfiguringTaint || slices.ContainsFunc(a, func(domain string) bool { return isUnder(key, domain) })
	if !allowed && (isUnder(key, "kubernetes.io") || isUnder(key, "k8s.io")) {
		return fmt.Errorf("%q is reserved for Kubernetes, and its domain is not in --allowed-domains", key)
	}
	return nil
}

// CheckResource returns an error if nodemuster may not write a resource with this name.
func (a AllowedDomains) CheckResource(name string) error {
	if !IsExtendedResource(name) {
		return fmt.Errorf("%q is reserved: it is not an extended resource, such as example.com/nics", name)
	}
	return a.CheckKey(name)
}

// IsExtendedResource reports whether a name is that of an extended resource, by the rule that Kubernetes uses.
func IsExtendedResource(name string) bool {
	return strings.Contains(name, "/") && !strings.Contains(name, "kubernetes.io/") && !strings.HasPrefix(name, "requests.")
}

// IsBookkeeping reports whether a key is under nodemuster.io, where nodemuster keeps its own state.
func IsBookkeeping(key string) bool { return isUnder(key, v1alpha1.GroupVersion.Group) }

func isUnder(key, domain string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	subdomain, under := strings.CutSuffix(prefix, domain)
	return hasPrefix && under && (subdomain == "" || strings.HasSuffix(subdomain, "."))
}
