package node

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Rule is a compiled LabelRule, DevicePool, ReadinessRule or NICPolicy. It does not change once it is in a Rules.
type Rule struct {
	Kind v1alpha1.Kind
	// ID is Kind/Name.
	ID, Name, UID string
	Created       time.Time
	// Seen is when the planner saw the rule being created. It is zero if the rule existed when the planner started.
	Seen   time.Time
	DryRun bool
	// Err is why the rule did not compile. The keys that such a rule owns are left as they are.
	Err error
	// SpecDigest is a Digest of the spec.
	SpecDigest string
	// Edited is set unless the spec is known to have taken effect on the fleet before the planner started.
	Edited bool
	// Absent is set for the stand-in for a rule that a node's record names, that does not exist, and that no planner saw
	// being deleted. It has no spec and wants no keys.
	Absent bool
	// HadClosedNodes is set for a gate whose status showed closed nodes when the planner started.
	HadClosedNodes bool
	// MaxUnavailable is set only for a gate or a NICPolicy.
	MaxRemovals, MaxUnavailable Limit
	// FeatureNamespaces are those whose NodeFeature objects the rule reads.
	FeatureNamespaces []string

	logic    Logic
	stage    Stage
	selector labels.Requirements
	// badSelector is set when the selector is invalid, so that it is not known which nodes the rule selects.
	badSelector bool
	// keys lists every key that the rule may set, besides the labels that have one of keyPrefixes.
	keys        []ownership.Key
	keyPrefixes []string
	// valueSources has what the spec gives for each label's value, and uneditedValues the labels whose value no pending
	// edit has changed.
	valueSources   map[ownership.Key]valueSource
	uneditedValues []ownership.Key

	takeOver bool
	// size is the sum of its expressions' sizes.
	size int
	// These say what any of its expressions reads, as the methods of expr.Program do.
	readsHardware, readsDevices, readsLosses, readsFeatures, readsNode bool
}

// Logic is the part of a rule that is particular to its kind.
type Logic interface {
	// Evaluate fills in the proposal for a node that the rule selects. It must not change the node or the other rules'
	// proposals.
	Evaluate(e *Evaluation, p *Proposal)
}

// ReadsHardware reports whether the rule needs a probe's report.
func (r *Rule) ReadsHardware() bool { return r.readsHardware }

// SameVersion reports whether another rule, which may be nil, is the same object with the same spec.
func (r *Rule) SameVersion(other *Rule) bool {
	return other != nil && r.UID == other.UID && r.SpecDigest == other.SpecDigest
}

// Stage returns when the rule is evaluated.
func (r *Rule) Stage() Stage { return r.stage }

// SetsTaint reports whether the rule is a gate or a NICPolicy, which are the kinds that have a maxUnavailable.
func (r *Rule) SetsTaint() bool { return r.stage >= StageTaints }

// IsGate reports whether the rule is a ReadinessRule.
func (r *Rule) IsGate() bool { return r.stage == StageTaints }

// Meta implements overlay.Policy.
func (r *Rule) Meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: r.Name, UID: types.UID(r.UID), CreationTimestamp: metav1.NewTime(r.Created)}
}

// Enforced implements overlay.Policy. A gate's state in the record is tied to its UID, so a rule that is not saved yet
// is given a made-up one.
func (r *Rule) Enforced(meta metav1.ObjectMeta) *Rule {
	enforced := *r
	enforced.UID, enforced.Created, enforced.DryRun = cmp.Or(string(meta.UID), "unsaved/"+r.ID), meta.CreationTimestamp.Time, false
	return &enforced
}

// NewRule compiles the fields that every kind has in common. The kind's compile function calls it first.
func NewRule(kind v1alpha1.Kind, meta *metav1.ObjectMeta, spec v1alpha1.NodeRuleSpec, logic Logic) *Rule {
	r := &Rule{
		Kind: kind, ID: ownership.RuleID(kind, meta.Name), Name: meta.Name, UID: string(meta.UID),
		Created: meta.CreationTimestamp.Time, DryRun: spec.DryRun, MaxRemovals: DefaultMaxRemovals, logic: logic, stage: stageOf(kind),
	}
	if spec.NodeSelector == nil {
		return r
	}
	selector, err := metav1.LabelSelectorAsSelector(spec.NodeSelector)
	if r.badSelector = err != nil; r.badSelector {
		r.reject("nodeSelector", err)
		return r
	}
	r.selector, _ = selector.Requirements()
	return r
}

// AbsentRule returns the stand-in for a rule that is absent. Every change that follows from its absence counts as an
// edit's would.
func AbsentRule(id string) *Rule {
	kind, name, _ := strings.Cut(id, "/")
	return &Rule{
		Kind: v1alpha1.Kind(kind), ID: id, Name: name, Absent: true, Edited: true, MaxRemovals: DefaultMaxRemovals, stage: stageOf(v1alpha1.Kind(kind)),
	}
}

// Unreadable returns the rule for an object whose spec could not be decoded.
func Unreadable(kind v1alpha1.Kind, meta *metav1.ObjectMeta, err error) *Rule {
	r := NewRule(kind, meta, v1alpha1.NodeRuleSpec{}, nil)
	r.Err, r.badSelector = fmt.Errorf("spec: %w", err), true
	return r
}

// reject marks the rule as invalid if err is not nil. Only the first error is kept. Compilation continues afterwards,
// so that an invalid rule still knows which keys it declares.
func (r *Rule) reject(path string, err error) {
	if r.Err == nil && err != nil {
		r.Err = fmt.Errorf("spec.%s: %w", path, err)
	}
}

// compile compiles one of the rule's expressions. It returns nil if the source is empty, or is invalid and has been
// rejected.
func (r *Rule) compile(path string, source v1alpha1.Expression, scope expr.Scope, result expr.Result) *expr.Program {
	if source == "" {
		return nil
	}
	program, err := r.compileWithinLimit(string(source), scope, result)
	if err != nil {
		r.reject(path, err)
		// The expression may read hardware. Assuming that it does keeps a gate that selects on this rule's labels from
		// letting go of a node that loses hardware.
		r.readsHardware, r.readsDevices = true, true
		return nil
	}
	r.readsHardware = r.readsHardware || program.ReadsHardware()
	r.readsDevices = r.readsDevices || program.ReadsDevices()
	r.readsFeatures = r.readsFeatures || program.ReadsFeatures()
	r.readsLosses = r.readsLosses || program.ReadsLosses()
	r.readsNode = r.readsNode || program.ReadsNode()
	return program
}

// maxRuleBytes is about the most memory that one rule's compiled expressions may take.
const maxRuleBytes = 32 << 20

var errRuleTooLarge = fmt.Errorf("compiled, the rule's expressions pass the limit of %d MiB; split the rule", maxRuleBytes>>20)

func (r *Rule) compileWithinLimit(source string, scope expr.Scope, result expr.Result) (*expr.Program, error) {
	if r.size > maxRuleBytes {
		return nil, errRuleTooLarge
	}
	program, err := expr.Compile(source, scope, result)
	if err != nil {
		return nil, err
	}
	if r.size += program.Size(); r.size > maxRuleBytes {
		return nil, errRuleTooLarge
	}
	return program, nil
}

// Size returns about how many bytes of memory the rule's expressions take.
func (r *Rule) Size() int { return r.size }

// Declare adds a key to those that the rule may set, and returns it. A key that is not allowed makes the rule invalid,
// with an error that names the field at path.
func (r *Rule) Declare(path string, key ownership.Key, allowed ownership.AllowedDomains) ownership.Key {
	r.reject(path, CheckKey(key, allowed))
	r.keys = append(r.keys, key)
	return key
}

// CheckKey returns an error if nodemuster may not write or remove a key.
func CheckKey(key ownership.Key, allowed ownership.AllowedDomains) error {
	switch key.Field {
	case pb.Field_FIELD_CONDITION:
		return ownership.CheckCondition(key.Name)
	case pb.Field_FIELD_RESOURCE:
		return allowed.CheckResource(key.Name)
	case pb.Field_FIELD_TAINT:
		name, _ := ownership.SplitTaintID(key.Name)
		return allowed.CheckKey(name)
	default:
		return allowed.CheckKey(key.Name)
	}
}
