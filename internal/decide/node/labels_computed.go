package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// computedLabels is a label rule's labelsExpression.
type computedLabels struct {
	expression *expr.Program
	check      func(expr.Label) error
}

// anyComputedKey stands for all of a rule's computed keys among the sources of its values.
var anyComputedKey = labelKey("")

// invalidLabelError is the error for a computed label that the rule may not set.
type invalidLabelError struct{ error }

func (r *Rule) compileComputedLabels(spec v1alpha1.LabelRuleSpec, allowed ownership.AllowedDomains) *computedLabels {
	r.keyPrefixes = spec.KeyPrefixes
	for i, prefix := range spec.KeyPrefixes {
		example := prefix + "x"
		if !strings.Contains(prefix, "/") {
			example = strings.TrimSuffix(prefix, ".") + "/x"
		}
		if err := allowed.CheckKey(example); err != nil {
			r.reject(fmt.Sprintf("keyPrefixes[%d]", i), fmt.Errorf("no key may start with %q: %w", prefix, err))
		}
	}
	r.rejectIfSelectedOn("keyPrefixes")
	if (spec.LabelsExpression == "") != (len(spec.KeyPrefixes) == 0) {
		r.reject("labelsExpression", errors.New("labelsExpression and keyPrefixes go together"))
	}
	expression := r.compile("labelsExpression", spec.LabelsExpression, expr.NodeScope, expr.Labels)
	if expression == nil {
		return nil
	}
	r.valueSources = withEntry(r.valueSources, anyComputedKey, valueSource{expression: spec.LabelsExpression})
	return &computedLabels{expression, func(label expr.Label) error {
		key := labelKey(label.Key)
		if !r.hasPrefixOf(key) {
			return invalidLabelError{fmt.Errorf("the key %.80q has none of the rule's keyPrefixes", label.Key)}
		}
		if err := allowed.CheckKey(fmt.Sprintf("%.400s", label.Key)); err != nil {
			return invalidLabelError{err}
		}
		if err := checkValue(key, label.Value); err != nil {
			return invalidLabelError{errors.New(withAdvice(key, err))}
		}
		return nil
	}}
}

// declares reports whether the rule may set a key.
func (r *Rule) declares(key ownership.Key) bool {
	return slices.Contains(r.keys, key) || r.hasPrefixOf(key)
}

func (r *Rule) hasPrefixOf(key ownership.Key) bool {
	return key.Field == pb.Field_FIELD_LABEL && slices.ContainsFunc(r.keyPrefixes, func(prefix string) bool { return strings.HasPrefix(key.Name, prefix) })
}

// valueIsUnedited reports whether no pending edit has changed what the spec gives for a key's value.
func (r *Rule) valueIsUnedited(key ownership.Key) bool {
	if !slices.Contains(r.keys, key) {
		key = anyComputedKey
	}
	return slices.Contains(r.uneditedValues, key)
}

// propose adds the computed labels to a proposal. A label that the spec lists has precedence over a computed one.
func (c *computedLabels) propose(e *Evaluation, p *Proposal) {
	var labels []expr.Label
	err := e.checkInputs(c.expression)
	if err == nil {
		labels, err = c.expression.Labels(&e.input, baseline.Assumption{}, c.check)
	}
	if errors.As(err, new(invalidLabelError)) {
		p.freeze(Failed, ReasonInvalidValue, "labelsExpression: "+err.Error())
		return
	} else if err != nil {
		e.freezeOn(p, "labelsExpression", err)
		return
	}
	kept := c.keptForHandover(e, p, labels)
	for _, label := range labels {
		if key := labelKey(label.Key); !slices.Contains(p.Rule.keys, key) && !slices.Contains(kept, key) {
			p.Want(key, label.Value)
		}
	}
	for _, key := range kept {
		live, _ := key.ValueOn(e.Node.Node)
		p.Want(key, live)
	}
	p.Matches = len(p.wants) > 0
}

// keptForHandover returns the computed keys that stay as they are, because they depend on a NIC that a pod has taken.
func (c *computedLabels) keptForHandover(e *Evaluation, p *Proposal, seen []expr.Label) (kept []ownership.Key) {
	if !e.hasHandedOver(c.expression) {
		return nil
	}
	earlier, err := c.expression.Labels(&e.input, beforeHandover, c.check)
	for _, key := range e.before.Rules[p.Rule.ID].Keys {
		live, present := key.ValueOn(e.Node.Node)
		if !present || slices.Contains(p.Rule.keys, key) || !p.Rule.hasPrefixOf(key) {
			continue
		}
		label := expr.Label{Key: key.Name, Value: live}
		if !slices.Contains(seen, label) && (slices.Contains(earlier, label) || err != nil && !e.editPendingOn(p.Rule, key)) {
			kept = append(kept, key)
		}
	}
	return kept
}
