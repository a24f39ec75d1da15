package node

import (
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Limit is a maxUnavailable or a maxRemovals: a number of nodes, or a percentage of them.
type Limit struct {
	value   intstr.IntOrString
	atLeast int
}

var (
	// DefaultMaxRemovals is the limit of a rule that sets none, of every gate, and of a rule that is absent.
	DefaultMaxRemovals = Limit{intstr.FromString("10%"), 3}

	defaultMaxUnavailable = Limit{intstr.FromString("50%"), 3}
	// This is for a gate that evicts pods, or that hands nodes to a repairer.
	defaultMaxUnavailableDisruptive = Limit{intstr.FromString("10%"), 0}
	// This is for a NICPolicy.
	defaultMaxReconfiguring = Limit{intstr.FromInt32(1), 0}
)

// Of returns how many nodes the limit allows, out of the given number. A percentage is rounded up. 100% is no limit at
// all, because what is counted against a limit includes nodes that have gone.
func (l Limit) Of(nodes int) int {
	if l.value.StrVal == "100%" {
		return math.MaxInt32
	}
	// compileLimit has already rejected any value for which this would fail.
	scaled, _ := intstr.GetScaledValueFromIntOrPercent(&l.value, nodes, true)
	return max(scaled, l.atLeast)
}

func (l Limit) String() string {
	if l.atLeast > 0 {
		return fmt.Sprintf("%s, at least %d", &l.value, l.atLeast)
	}
	return l.value.String()
}

// compileLimit returns the limit that a spec gives, or the default if it gives none.
func (r *Rule) compileLimit(path string, given *intstr.IntOrString, byDefault Limit) Limit {
	if given == nil {
		return byDefault
	}
	if scaled, err := intstr.GetScaledValueFromIntOrPercent(given, 100, true); err != nil || scaled < 0 {
		r.reject(path, fmt.Errorf("%q is not a number of nodes or a percentage", given))
	}
	return Limit{value: *given}
}

// HasDefaultMaxUnavailable reports whether the rule is a gate that only keeps new pods out, and whose spec sets no maxUnavailable.
func (r *Rule) HasDefaultMaxUnavailable() bool { return r.MaxUnavailable == defaultMaxUnavailable }

// HoldMessage says that the rule's removals on some number of nodes are held, and how an operator ends that.
func (r *Rule) HoldMessage(nodes int) string {
	if r.Absent {
		return fmt.Sprintf("%s does not exist and was not seen being deleted, so its removals on %d node(s) are held. "+
			"Restore the rule, or run `muster approve %[1]s` to remove its keys.", r.ID, nodes)
	}
	return fmt.Sprintf("Removals on %d node(s) are held: they pass maxRemovals (%s), together with those of the last ten minutes. "+
		"If they are a mistake, correct the rule or the probes. If they are meant, %s.", nodes, r.MaxRemovals, r.howToRelease())
}

// WouldHoldMessage is HoldMessage for a preview.
func (r *Rule) WouldHoldMessage(nodes int) string {
	return fmt.Sprintf("Removals on %d node(s) would be held: they pass maxRemovals (%s), together with those of the last ten minutes. If they are meant, apply the change and %s.",
		nodes, r.MaxRemovals, r.howToRelease())
}

func (r *Rule) howToRelease() string {
	approve := "run `muster approve " + r.ID + "`"
	if r.SetsTaint() {
		return approve
	}
	return approve + " or raise maxRemovals"
}
