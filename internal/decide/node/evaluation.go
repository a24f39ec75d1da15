package node

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Evaluation holds the inputs and the working state of one call to Decide.
type Evaluation struct {
	Facts

	rules    *Rules
	now      time.Time
	decision *Decision

	// before is the node's current record, without the parts that are no longer valid.
	before   ownership.Record
	hardware Hardware
	input    expr.Input
	// paces is what is left of Facts.Paces.
	paces Paces
	// features is what `features` holds for the rule that is being evaluated.
	features offeredFeatures

	// labels are the node's labels as the current stage sees them. Label rules see only those that are not ours, so
	// that no rule depends on its own output. Later stages see the resolved labels too.
	labels labels.Set
	// pendingLabels are absent labels that an undecided rule may still set.
	pendingLabels []string
	// labelsDeferred is set once the label rules have been resolved, if one that enforces was put off.
	labelsDeferred bool
	// variable is the CEL variable `node`. It is built on first use.
	variable *pb.NodeVariable

	// owners maps each key that we may change or remove to the ID of the rule that owned it before this decision.
	owners map[ownership.Key]string
	// adopted has those that were on the node before they became ours, and those that become ours in this decision.
	adopted map[ownership.Key]bool
	// assigned has the keys that have been given to a rule so far in this decision.
	assigned map[ownership.Key]assignment
	// annotationBytes is the total size of the node's annotations, with the changes decided so far and what they
	// add to the record.
	annotationBytes int
	// adapters are those to list in the next record. claims has the ID of the policy that each belongs to, by address.
	adapters []ownership.Adapter
	claims   map[string]string
}

func newEvaluation(facts Facts, rules *Rules, now time.Time) *Evaluation {
	e := &Evaluation{
		Facts: facts, rules: rules, now: now,
		decision: &Decision{node: facts.Node, rules: rules, Memory: Memory{rules: rules}},
		before:   facts.ValidRecord(),
		labels:   rules.labelsThatMatter(facts.Node),
	}
	if facts.Paces != nil {
		e.paces = *facts.Paces
	}
	e.owners = make(map[ownership.Key]string, len(e.before.Rules))
	e.assigned = make(map[ownership.Key]assignment, len(e.before.Rules))
	for id, entry := range e.before.Rules {
		for i, key := range entry.Keys {
			if entry.IsAdopted(i) {
				e.adopted = withEntry(e.adopted, key, true)
			}
			if owner, shared := e.owners[key]; entry.StillOurs(key, e.Node.Node) && (!shared || id < owner) {
				e.owners[key] = id
				if key.Field == pb.Field_FIELD_LABEL {
					delete(e.labels, key.Name)
				}
			}
		}
	}
	for key, value := range e.Node.GetAnnotations() {
		e.annotationBytes += len(key) + len(value)
	}
	e.hardware = e.hardwareGiven(e.before, now)
	e.decision.Hardware, e.decision.before = e.hardware, e.before
	if e.hardware.Machine != nil {
		e.Machine = e.hardware.Machine
		e.wakeAt(e.ReportedAt.Add(ReportTTL))
	}
	if heartbeat := e.StaleUntil.Add(time.Minute); heartbeat.After(now) {
		e.wakeAt(heartbeat) // The probe will have confirmed its report by then, which causes no decision in itself.
	}
	if end := e.hardware.Remembered.Faults.NextEnd(); end.After(now) {
		e.wakeAt(end)
	}
	e.input = expr.Input{Machine: e.Machine, Compared: e.hardware.Compared, Node: func() *pb.NodeVariable {
		if e.variable == nil {
			e.variable = e.Node.Variable(e.labels)
		}
		return e.variable
	}}
	return e
}

func (e *Evaluation) hardwareKnown() bool { return e.hardware.Unknown == "" }

var errFeaturesUnknown = fmt.Errorf("the features are not known: %w", expr.ErrUnknown)

// checkInputs returns an error if an expression cannot be run, because the whole of something that it reads is not known.
func (e *Evaluation) checkInputs(program *expr.Program) error {
	switch {
	case program.ReadsNode() && e.labelsDeferred:
		return expr.ErrDeferred
	case program.ReadsFeatures() && e.features.unknown != "":
		return errFeaturesUnknown
	case program.ReadsDevices() && !e.hardwareKnown(), program.ReadsHardware() && e.hardware.Machine == nil:
		return expr.ErrUnknown
	default:
		return nil
	}
}

// whyUndecided says why an expression has no result. The error is expr.ErrUnknown, or wraps it.
func (e *Evaluation) whyUndecided(err error) string {
	fact, isFact := errors.AsType[expr.UnknownFactError](err)
	switch {
	case isFact:
		return fact.Error() + "; see `muster inventory " + e.Node.GetName() + "`"
	case errors.Is(err, expr.ErrDeferred):
		return deferredMessage
	case errors.Is(err, errFeaturesUnknown):
		return e.features.unknown
	case !e.hardwareKnown():
		return e.hardware.Unknown
	case len(e.hardware.Unreadable()) > 0:
		return "the probe cannot read " + joinSome(e.hardware.Unreadable(), maxDevicesNamed, ", ")
	default:
		return "the host cannot see the links of " + joinSome(e.hardware.Compared.HandedOver, maxDevicesNamed, ", ") + ", which a pod or a userspace driver holds"
	}
}

// hasHandedOver reports whether a pod or a userspace driver holds a NIC that an expression could be counting on.
func (e *Evaluation) hasHandedOver(program *expr.Program) bool {
	return program.ReadsDeviceLists() && len(e.hardware.Compared.HandedOver) > 0
}

// beforeHandover has the NICs that are handed over as they were while the host could see them.
var beforeHandover = baseline.Assumption{HandedOver: baseline.AtBest}

// hasPassed reports whether a time has come. If it has not, the node is decided again then.
func (e *Evaluation) hasPassed(at time.Time) bool {
	if e.now.Before(at) {
		e.wakeAt(at)
		return false
	}
	return true
}

// recordedNow returns the time as a record stores it.
func (e *Evaluation) recordedNow() time.Time { return e.now.UTC().Truncate(time.Second) }

func (e *Evaluation) wakeAt(at time.Time) {
	if e.decision.WakeAt.IsZero() || at.Before(e.decision.WakeAt) {
		e.decision.WakeAt = at
	}
}

// exposeResolvedLabels lets the later stages see the labels that the label rules have produced, and notes which labels
// are still undecided.
func (e *Evaluation) exposeResolvedLabels(proposals []*Proposal) {
	for key, existing := range e.assigned {
		if existing.present {
			e.labels[key.Name] = existing.value
		}
	}
	for _, p := range proposals {
		if !p.undecided || p.Rule.DryRun {
			continue
		}
		e.labelsDeferred = e.onlyCloses
		for _, name := range e.rules.selectorKeys {
			if p.Rule.declares(labelKey(name)) && !e.labels.Has(name) {
				e.pendingLabels = append(e.pendingLabels, name)
			}
		}
	}
	e.variable = nil
}

// withEntry sets a key in a map, which it allocates if it is nil, and returns the map.
func withEntry[K comparable, V any](values map[K]V, key K, value V) map[K]V {
	if values == nil {
		values = map[K]V{}
	}
	values[key] = value
	return values
}
