package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func init() { Register(v1alpha1.KindLabelRule, StageLabels, CompileLabelRule) }

const ruleApplies = "the rule applies"

// labelRule is the Logic of a LabelRule.
type labelRule struct {
	when     *expr.Program
	settings []setting
	// computed is nil without a labelsExpression.
	computed *computedLabels
}

type setting struct {
	want

	// expression computes the value. It is nil if the value is fixed.
	expression *expr.Program
}

// CompileLabelRule compiles a label rule. If the spec is invalid, the Rule that it returns has Err set.
func CompileLabelRule(object *v1alpha1.LabelRule, allowed ownership.AllowedDomains) *Rule {
	logic := &labelRule{}
	r := NewRule(v1alpha1.KindLabelRule, &object.ObjectMeta, object.Spec.NodeRuleSpec, logic)
	logic.when, r.takeOver = r.compile("when", object.Spec.When, expr.NodeScope, expr.Bool), object.Spec.TakeOver
	r.MaxRemovals = r.compileLimit("maxRemovals", object.Spec.MaxRemovals, DefaultMaxRemovals)

	add := func(list string, field pb.Field, settings []v1alpha1.Setting) {
		for i, given := range settings {
			path := fmt.Sprintf("%s[%d]", list, i)
			next := setting{want: want{overridable: given.Overridable}}
			next.key = r.Declare(path+".key", ownership.Key{Field: field, Name: string(given.Key)}, allowed)
			next.expression = r.compile(path+".valueExpression", given.ValueExpression, expr.NodeScope, expr.String)
			if given.Value != nil {
				var err error
				next.value, err = normalValue(next.key, *given.Value)
				r.reject(path+".value", err)
			}
			r.valueSources = withEntry(r.valueSources, next.key, valueSource{next.value, given.ValueExpression})
			r.rejectIfSelectedOn(path + ".key")
			logic.settings = append(logic.settings, next)
		}
	}
	add("labels", pb.Field_FIELD_LABEL, object.Spec.Labels)
	add("annotations", pb.Field_FIELD_ANNOTATION, object.Spec.Annotations)
	add("resources", pb.Field_FIELD_RESOURCE, object.Spec.Resources)
	logic.computed = r.compileComputedLabels(object.Spec, allowed)
	r.FeatureNamespaces = object.Spec.FeatureNamespaces
	return r
}

// rejectIfSelectedOn rejects a rule that would take over one of the labels that it selects on.
func (r *Rule) rejectIfSelectedOn(path string) {
	if r.takeOver && slices.ContainsFunc(r.selector, func(requirement labels.Requirement) bool { return r.declares(labelKey(requirement.Key())) }) {
		r.reject(path, errors.New("a rule cannot take over a label that it selects on: it would no longer see it, and so remove it"))
	}
}

func labelKey(name string) ownership.Key {
	return ownership.Key{Field: pb.Field_FIELD_LABEL, Name: name}
}

func (l *labelRule) Evaluate(e *Evaluation, p *Proposal) {
	if p.Rule.readsFeatures {
		e.offerFeatures(p.Rule.FeatureNamespaces)
	}
	if l.propose(e, p); p.Rule.takeOver && p.Rule.readsNode {
		l.refuseToTakeOverItsInput(e, p)
	}
	if p.undecided {
		p.Matches = false
	} else if p.Rule.readsFeatures {
		e.outlastSources(p)
		e.reportInvalidFeatures(p)
	}
}

// refuseToTakeOverItsInput is rejectIfSelectedOn for a rule that reads `node.labels`, where only running it can tell.
func (l *labelRule) refuseToTakeOverItsInput(e *Evaluation, p *Proposal) {
	taken := slices.DeleteFunc(slices.Clone(p.wants), func(w want) bool { return w.key.Field != pb.Field_FIELD_LABEL || !e.labels.Has(w.key.Name) })
	if len(taken) == 0 {
		return
	}
	visible, afterwards := e.labels, &Proposal{Verdict: p.Verdict}
	e.labels, e.variable = maps.Clone(visible), nil
	for _, w := range taken {
		delete(e.labels, w.key.Name)
	}
	l.propose(e, afterwards)
	e.labels, e.variable = visible, nil
	if i := slices.IndexFunc(taken, func(w want) bool { return !afterwards.wantsKey(w.key) }); i >= 0 {
		p.freeze(Failed, ReasonConflict, fmt.Sprintf("the rule cannot take over the %s, which it reads: it would no longer see it, and so remove it", taken[i].key))
	}
}

func (l *labelRule) propose(e *Evaluation, p *Proposal) {
	if l.when != nil {
		holds, err := e.applies(p.Rule, l.when)
		if err != nil {
			e.freezeOn(p, "when", err)
			return
		}
		if !holds {
			p.Message = "the rule's `when` is false"
			return
		}
	}
	p.Matches, p.Message = true, ruleApplies
	for _, setting := range l.settings {
		if setting.expression != nil {
			var err error
			if setting.value, err = e.valueOf(p.Rule, setting); err != nil {
				e.freezeOn(p, setting.key.String(), err)
				return
			}
			if setting.value, err = normalValue(setting.key, setting.value); err != nil {
				p.freeze(Failed, ReasonInvalidValue, withAdvice(setting.key, err))
				return
			}
		}
		if setting.key.Field == pb.Field_FIELD_RESOURCE && e.isContested(p.Rule, setting.key, setting.value) {
			p.freeze(Failed, ReasonConflict, contestedMessage(setting.key))
			return
		}
		p.wants = append(p.wants, setting.want)
	}
	if l.computed != nil {
		l.computed.propose(e, p)
	}
}

// applies runs a label rule's `when`. A rule that applies does not stop applying because a pod has taken a NIC.
func (e *Evaluation) applies(rule *Rule, when *expr.Program) (bool, error) {
	if err := e.checkInputs(when); err != nil {
		return false, err
	}
	holds, err := when.Bool(&e.input)
	if holds || !e.hasHandedOver(when) || len(e.before.Rules[rule.ID].Keys) == 0 {
		return holds, err
	}
	held, heldErr := when.BoolAssuming(&e.input, beforeHandover)
	switch {
	case held:
		return true, nil
	case err != nil || !errors.Is(heldErr, expr.ErrUnknown):
		return false, err
	case len(e.hardware.Unreadable()) > 0:
		return false, heldErr // The unreadable device may be what decides, and no edit changes that.
	default:
		return !e.editPending(rule), nil
	}
}

// valueOf runs a setting's expression. A value that depends on a NIC which a pod has taken stays as it is, until the
// rule is edited.
func (e *Evaluation) valueOf(rule *Rule, s setting) (string, error) {
	if err := e.checkInputs(s.expression); err != nil {
		return "", err
	}
	value, err := s.expression.String(&e.input)
	live, present := s.key.ValueOn(e.Node.Node)
	if _, ours := e.owners[s.key]; !present || !ours || errors.Is(err, expr.ErrUnknown) || !e.hasHandedOver(s.expression) {
		return value, err
	}
	earlier, earlierErr := s.expression.StringAssuming(&e.input, beforeHandover)
	dependsOnNIC := errors.Is(earlierErr, expr.ErrUnknown) || earlierErr == nil && (err != nil || earlier != value)
	if dependsOnNIC && (earlier == live || !e.editPendingOn(rule, s.key) || slices.Contains(rule.uneditedValues, s.key)) {
		return live, nil
	}
	return value, err
}
