package node

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func init() { Register(v1alpha1.KindLabelRule, StageLabels, CompileLabelRule) }

// labelRule is the Logic of a LabelRule.
type labelRule struct {
	when     *expr.Program
	settings []setting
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
				next.value = *given.Value
				r.reject(path+".value", checkValue(next.key, next.value))
			}
			r.valueSources = withEntry(r.valueSources, next.key, valueSource{next.value, given.ValueExpression})
			selectsOnIt := func(requirement labels.Requirement) bool { return requirement.Key() == next.key.Name }
			if r.takeOver && field == pb.Field_FIELD_LABEL && slices.ContainsFunc(r.selector, selectsOnIt) {
				r.reject(path+".key", errors.New("a rule cannot take over a label that it selects on: it would no longer see it, and so remove it"))
			}
			logic.settings = append(logic.settings, next)
		}
	}
	add("labels", pb.Field_FIELD_LABEL, object.Spec.Labels)
	add("annotations", pb.Field_FIELD_ANNOTATION, object.Spec.Annotations)
	return r
}

func (l *labelRule) Evaluate(e *Evaluation, p *Proposal) {
	if l.when != nil {
		if !e.canRun(l.when) {
			p.freeze(Unknown, "", e.decision.Unknown)
			return
		}
		holds, err := l.when.Bool(&e.input)
		if err != nil {
			p.freeze(Failed, ReasonExpressionFailed, "when: "+err.Error())
			return
		}
		if !holds {
			p.Message = "the rule's `when` is false"
			return
		}
	}
	p.Matches, p.Message = true, "the rule applies"
	for _, setting := range l.settings {
		if setting.expression != nil {
			if !e.canRun(setting.expression) {
				p.freeze(Unknown, "", e.decision.Unknown)
				return
			}
			var err error
			if setting.value, err = setting.expression.String(&e.input); err != nil {
				p.freeze(Failed, ReasonExpressionFailed, fmt.Sprintf("%s: %v", setting.key, err))
				return
			}
			if err := checkValue(setting.key, setting.value); err != nil {
				p.freeze(Failed, ReasonInvalidValue, fmt.Sprintf("%s: %v; labelValue() makes any text valid", setting.key, err))
				return
			}
		}
		p.wants = append(p.wants, setting.want)
	}
}

func checkValue(key ownership.Key, value string) error {
	if key.Field != pb.Field_FIELD_ANNOTATION && len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%.80q is not a valid value", value)
	}
	return nil
}
