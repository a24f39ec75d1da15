package nfd

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// NFD puts a key that has no domain under defaultDomain. For labels it also allows profileDomain.
const defaultDomain, profileDomain = "feature.node.kubernetes.io", "profile.node.kubernetes.io"

// anyDomain lets every key through that a planner could be told to allow.
var anyDomain = ownership.AllowedDomains{"kubernetes.io", "k8s.io"}

func withDomain(key string) string {
	if strings.Contains(key, "/") {
		return key
	}
	return defaultDomain + "/" + key
}

// refusedByNFD says why NFD, as it is set up by default, would not write a key.
func refusedByNFD(field pb.Field, key string) error {
	domain, _, hasDomain := strings.Cut(key, "/")
	under := func(parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	switch {
	case len(validation.IsQualifiedName(key)) > 0:
		return errors.New("the key is not valid")
	case !hasDomain:
		return errors.New("the key has no domain")
	case under("kubernetes.io") && !under(defaultDomain) && (field != pb.Field_FIELD_LABEL || !under(profileDomain)):
		return errors.New("the domain is reserved for Kubernetes")
	default:
		return nil
	}
}

// admits reports whether a key can be carried over, and notes why if it cannot. shown is the key for a person to read.
func (r *evaluated) admits(field pb.Field, key, shown string) bool {
	what := strings.ToLower(strings.TrimPrefix(field.String(), "FIELD_")) + " " + shown
	if err := refusedByNFD(field, key); err != nil {
		r.note("%s is dropped, as NFD refuses it too by default: %v", what, err)
		return false
	}
	if field == pb.Field_FIELD_TAINT {
		field = pb.Field_FIELD_LABEL // The same keys are allowed, and a taint's own name includes its effect.
	}
	if err := node.CheckKey(ownership.Key{Field: field, Name: key}, anyDomain); err != nil {
		r.gaps = appendNew(r.gaps, what+" is dropped: "+err.Error())
		return false
	}
	if ownership.DefaultAllowedDomains().CheckKey(key) != nil {
		domain, _, _ := strings.Cut(key, "/")
		r.note("add %s to the chart's allowedDomains, or the policy will be refused", domain)
	}
	return true
}

// prefixedLast orders a rule's entries so that a key which spells out the default domain wins over one that does not.
func prefixedLast(entries []entry) []entry {
	rank := func(e entry) int { return strings.Count(e.key.prefix, "/") }
	return slices.SortedStableFunc(slices.Values(entries), func(a, b entry) int { return rank(a) - rank(b) })
}
