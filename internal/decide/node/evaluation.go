package node

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Evaluation is the work of one call to Decide.
type Evaluation struct {
	Facts

	rules    *Rules
	now      time.Time
	decision *Decision

	// before is the node's record, as far as it is valid.
	before   ownership.Record
	baseline machine.Counts
	input    expr.Input

	// labels are what the rule at hand sees: at first only those that are not ours, and then all, as settled.
	labels labels.Set
	// unsure are absent labels that a rule may yet set, once it can decide.
	unsure []string
	// variable is built from labels on first use.
	variable *pb.NodeVariable

	// owners has the keys that we may change or remove, each with the rule that had it.
	owners map[ownership.Key]string
	// holders has the keys that are settled so far.
	holders map[ownership.Key]holder
	// annotationBytes is the size that the node's annotations will have.
	annotationBytes int
}

func newEvaluation(facts Facts, rules *Rules, now time.Time) *Evaluation {
	p := &Evaluation{
		Facts: facts, rules: rules, now: now,
		decision: &Decision{node: facts.Node, rules: rules, Unknown: facts.WhyUnknown(now)},
		before:   facts.Node.ValidRecord(),
		labels:   make(labels.Set, len(facts.Node.GetLabels())),
	}
	p.owners = make(map[ownership.Key]string, len(p.before.Rules))
	p.holders = make(map[ownership.Key]holder, len(p.before.Rules))
	maps.Copy(p.labels, p.Node.GetLabels())
	for id, entry := range p.before.Rules {
		for _, key := range entry.Keys {
			if owner, shared := p.owners[key]; entry.StillOurs(key, p.Node.Node) && (!shared || id < owner) {
				p.owners[key] = id
				if key.Field == pb.Field_FIELD_LABEL {
					delete(p.labels, key.Name)
				}
			}
		}
	}
	for key, value := range p.Node.GetAnnotations() {
		p.annotationBytes += len(key) + len(value)
	}
	if p.hardwareKnown() {
		p.baseline = p.Baseline().Max(p.Machine.Tracked)
		p.decision.Missing = p.Machine.Missing(p.baseline)
		p.wakeAt(p.ReportedAt.Add(ReportTTL))
	}
	p.input = expr.Input{Machine: p.Machine, Missing: p.decision.Missing, Node: func() *pb.NodeVariable {
		if p.variable == nil {
			p.variable = p.Node.Variable(p.labels)
		}
		return p.variable
	}}
	return p
}

func (p *Evaluation) hardwareKnown() bool { return p.decision.Unknown == "" }

// canRun reports whether an expression has what it reads.
func (p *Evaluation) canRun(program *expr.Program) bool {
	return p.hardwareKnown() || !program.ReadsHardware()
}

func (p *Evaluation) wakeAt(at time.Time) {
	if p.decision.WakeAt.IsZero() || at.Before(p.decision.WakeAt) {
		p.decision.WakeAt = at
	}
}

// showSettledLabels lets later rules see what the label rules have produced.
func (p *Evaluation) showSettledLabels(claims []*Proposal) {
	for key, held := range p.holders {
		if held.present {
			p.labels[key.Name] = held.value
		}
	}
	for _, c := range claims {
		if !c.undecided || c.Rule.DryRun {
			continue
		}
		for _, key := range c.Rule.keys {
			if key.Field == pb.Field_FIELD_LABEL && !p.labels.Has(key.Name) {
				p.unsure = append(p.unsure, key.Name)
			}
		}
	}
	p.variable = nil
}
