package decide

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/expr"
	"github.com/nodemuster/nodemuster/services/planner/record"
	"github.com/nodemuster/nodemuster/services/policy"
)

// Rule is a compiled LabelRule, DevicePool or ReadinessRule. It does not change once it is in a Rules.
type Rule struct {
	Kind policy.Kind
	// ID is Kind/Name.
	ID, Name, UID string
	Created       time.Time
	// Seen is when the planner saw the rule appear. It is zero for one that was there first.
	Seen   time.Time
	DryRun bool
	// Err is why the rule did not compile. Such a rule freezes what it owns.
	Err error

	logic    logic
	selector labels.Requirements
	// badSelector is set when the rule cannot say which nodes it means.
	badSelector bool
	// keys are all that the rule may set.
	keys                     []record.Key
	takeOver                 bool
	readsHardware, readsNode bool
}

// logic is what differs between kinds of rule.
type logic interface {
	// evaluate fills in a claim on a node that the rule selects. It writes nothing else.
	evaluate(p *pass, c *claim)
}

// ReadsHardware reports whether the rule needs a probe's report.
func (r *Rule) ReadsHardware() bool { return r.readsHardware }

// Enforced returns the rule as it would be with dryRun off.
func (r *Rule) Enforced() *Rule {
	enforced := *r
	enforced.DryRun = false
	return &enforced
}

func newRule(kind policy.Kind, meta *metav1.ObjectMeta, spec policy.NodeRuleSpec) *Rule {
	r := &Rule{
		Kind: kind, ID: record.RuleID(kind, meta.Name), Name: meta.Name, UID: string(meta.UID),
		Created: meta.CreationTimestamp.Time, DryRun: spec.DryRun,
	}
	if spec.NodeSelector == nil {
		return r
	}
	selector, err := metav1.LabelSelectorAsSelector(spec.NodeSelector)
	if r.badSelector = err != nil; r.badSelector {
		r.refuse("nodeSelector", err)
		return r
	}
	r.selector, _ = selector.Requirements()
	return r
}

// Unreadable returns the rule for an object whose spec could not be decoded.
func Unreadable(kind policy.Kind, meta *metav1.ObjectMeta, err error) *Rule {
	r := newRule(kind, meta, policy.NodeRuleSpec{})
	r.Err, r.badSelector = fmt.Errorf("spec: %w", err), true
	return r
}

// refuse keeps the first fault found. Compiling goes on, so that a broken rule still knows its keys.
func (r *Rule) refuse(path string, err error) {
	if r.Err == nil && err != nil {
		r.Err = fmt.Errorf("spec.%s: %w", path, err)
	}
}

// compile returns nil for an absent or faulty expression.
func (r *Rule) compile(path string, source policy.Expression, scope expr.Scope, result expr.Result) *expr.Program {
	if source == "" {
		return nil
	}
	program, err := expr.Compile(string(source), scope, result)
	if err != nil {
		r.refuse(path, err)
		r.readsHardware = true // It may well, and assuming so keeps gates on the nodes that they have.
		return nil
	}
	r.readsHardware = r.readsHardware || program.ReadsHardware()
	r.readsNode = r.readsNode || program.ReadsNode()
	return program
}

// declare notes a key that the rule may set.
func (r *Rule) declare(path string, key record.Key, allowed policy.AllowedDomains) record.Key {
	r.refuse(path, CheckKey(key, allowed))
	r.keys = append(r.keys, key)
	return key
}

// CheckKey says why a key may not be written or removed, if it may not.
func CheckKey(key record.Key, allowed policy.AllowedDomains) error {
	switch key.Field {
	case pb.Field_FIELD_RESOURCE:
		return allowed.CheckResource(key.Name)
	case pb.Field_FIELD_TAINT:
		name, _ := policy.SplitTaintID(key.Name)
		return allowed.CheckKey(name)
	default:
		return allowed.CheckKey(key.Name)
	}
}
