package node

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func init() { Register(v1alpha1.KindReadinessRule, StageTaints, CompileReadinessRule) }

// gate is the Logic of a ReadinessRule.
type gate struct {
	conditions []v1alpha1.ConditionRequirement
	anyOf      bool
	checks     []check
	mode       v1alpha1.EnforcementMode
	taint      want
	// overrideKey is the annotation that overrides this gate on a node.
	overrideKey string

	failAfter, recoverAfter time.Duration
	// evicts is set if the taint's effect is NoExecute.
	evicts bool
	// manual is set if a node that has failed opens only after `muster accept`.
	manual bool
	// nodeCondition is the type of the condition that the gate sets, if any. checksDigest is a Digest of what it checks.
	nodeCondition, checksDigest string
}

type check struct {
	name       string
	expression *expr.Program
}

// CompileReadinessRule compiles a gate. If the spec is invalid, the Rule that it returns has Err set.
func CompileReadinessRule(object *v1alpha1.ReadinessRule, allowed ownership.AllowedDomains) *Rule {
	spec := object.Spec
	taint := ownership.Key{Field: pb.Field_FIELD_TAINT, Name: ownership.TaintID(string(spec.Taint.Key), string(spec.Taint.Effect))}
	logic := &gate{
		conditions: spec.Conditions, anyOf: spec.ConditionPolicy == v1alpha1.AnyOf,
		mode:         cmp.Or(spec.EnforcementMode, v1alpha1.Continuous),
		taint:        want{key: taint, value: spec.Taint.Value},
		overrideKey:  ownership.OverridePrefix + object.Name,
		failAfter:    ptr.Deref(spec.FailAfter, v1alpha1.Duration{}).Duration,
		recoverAfter: ptr.Deref(spec.RecoverAfter, v1alpha1.Duration{}).Duration,
		evicts:       spec.Taint.Effect == corev1.TaintEffectNoExecute,
		manual:       spec.Recovery == v1alpha1.Manual,
	}
	r := NewRule(v1alpha1.KindReadinessRule, &object.ObjectMeta, spec.NodeRuleSpec, logic)
	r.Declare("taint.key", taint, allowed)
	r.reject("taint.value", checkValue(taint, spec.Taint.Value))

	if len(spec.Conditions)+len(spec.Checks) == 0 {
		r.reject("checks", errors.New("nothing to check: set conditions, checks or both"))
	}
	for i, given := range spec.Checks {
		path := fmt.Sprintf("checks[%d].expression", i)
		expression := r.compile(path, given.Expression, expr.NodeScope, expr.Bool)
		if expression == nil {
			r.reject(path, errors.New("an expression is required"))
		}
		logic.checks = append(logic.checks, check{given.Name, expression})
	}

	logic.compileNodeCondition(r, spec)

	byDefault := defaultMaxUnavailable
	if logic.evicts || logic.nodeCondition != "" {
		byDefault = defaultMaxUnavailableDisruptive
	}
	r.MaxUnavailable = r.compileLimit("maxUnavailable", spec.MaxUnavailable, byDefault)
	return r
}

// FailAfter returns how long an open node must keep failing before the gate closes it. It is zero for a rule that is
// not a gate.
func (r *Rule) FailAfter() time.Duration {
	if logic, isGate := r.logic.(*gate); isGate {
		return logic.failAfter
	}
	return 0
}

// Taint returns the taint with which a gate closes a node. It returns false if the rule is not a gate or is invalid.
func (r *Rule) Taint() (corev1.Taint, bool) {
	logic, isGate := r.logic.(*gate)
	if !isGate || r.Err != nil {
		return corev1.Taint{}, false
	}
	key, effect := ownership.SplitTaintID(logic.taint.key.Name)
	return corev1.Taint{Key: key, Value: logic.taint.value, Effect: corev1.TaintEffect(effect)}, true
}
