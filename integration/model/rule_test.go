package model

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Keys are spelt as in the ownership record. There are few, so that rules and other writers collide.
const (
	gpuLabel        = "label:example.com/gpu"
	tierLabel       = "label:example.com/tier"
	poolResource    = "resource:example.com/nics"
	poolList        = "annotation:example.com/nics"
	firstTaint      = "taint:example.com/first:NoSchedule"
	secondTaint     = "taint:example.com/second:NoSchedule"
	evictingTaint   = "taint:example.com/first:NoExecute"
	zoneLabel       = "label:example.org/zone"
	mistypedZone    = "label:example.org/zoen"
	foreignTaint    = "taint:example.org/theirs:NoSchedule"
	healthCondition = "condition:example.com/Healthy"
	recordKey       = "annotation:" + ownership.RecordAnnotation
	overrideKey     = "annotation:" + ownership.OverridePrefix + "x"
	acceptedKey     = "annotation:" + ownership.AcceptedAnnotation

	readyCondition = "example.com/Ready"
)

// The expressions. The oracle knows what each means without CEL.
const (
	always        = "true"
	hasGPU        = "size(gpus) > 0"
	gpuCount      = "string(size(gpus))"
	secondGPU     = "gpus[1].vendorId" // Fails on a node with fewer.
	isNIC         = "has(device.nic) && size(device.nic.interfaces) > 0"
	allRespond    = "gpus.all(g, g.responding)"
	noneMissing   = "size(missing) == 0"
	healthy       = hasGPU + " && " + allRespond
	mistypedGPU   = "gpus.exists(g, g.vendorId == '10DE')"
	mistypedNIC   = "device.vendorId == '8068'"
	kernelVersion = "node.kernelVersion"
	ownName       = "object.metadata.name"
	uncompilable  = "1 +"
	conditionOnly = ""
)

// wait is every failAfter and recoverAfter, and grace the usual gracePeriod.
const (
	wait  = 2 * time.Second
	grace = 8 * time.Second
)

const (
	// leastLimit is the floor of the default maxRemovals, and of the default maxUnavailable under NoSchedule.
	leastLimit = 3
	// window is how long a removal counts, and a deleted Node keeps its slot. A planner counts from a little before a write
	// is applied, and the Lease rounds up to a minute, so the oracle is sure only outside these bounds.
	window         = 10 * time.Minute
	shortestWindow = window - 30*time.Second
	longestWindow  = window + 90*time.Second
)

var kinds = []v1alpha1.Kind{v1alpha1.KindLabelRule, v1alpha1.KindDevicePool, v1alpha1.KindReadinessRule, v1alpha1.KindCleanupPolicy}

// rule is a policy of any kind.
type rule struct {
	spec

	name, uid string
	created   time.Time
}

type spec struct {
	kind v1alpha1.Kind
	// selector is a label that must be "true", or empty.
	selector, key, expression            string
	dryRun, takeOver, overridable, waits bool
	// A patient cleanup policy waits for longer than any history, and ifReplaced is its deleteIfReplaced.
	patient, ifReplaced bool
	// limit is a pool's count, a gate's maxUnavailable or a cleanup's maxMissingNodes. Zero is none.
	limit int
	mode  string
	// maxRemovals is zero for the default, and a label's value is empty for "true". secondLabel adds tierLabel to a label rule.
	maxRemovals int
	value       string
	secondLabel bool
	// secondCheck follows a gate's expression. nodeCondition has it set healthCondition, and manual is its recovery.
	secondCheck           string
	nodeCondition, manual bool
}

func (r rule) id() string { return string(r.kind) + "/" + r.name }

func (s spec) keys() []string {
	if s.kind == v1alpha1.KindDevicePool {
		return []string{poolResource, poolList}
	}
	return []string{s.key}
}

func (s spec) enforces() bool {
	return !s.dryRun && s.expression != uncompilable && s.mode != string(v1alpha1.CleanupDisabled)
}

func (s spec) gracePeriod() time.Duration {
	if s.patient {
		return 720 * time.Hour
	}
	return grace
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func rarely(t *rapid.T, label string) bool { return oneOf(t, label, false, false, false, false, true) }

func drawSpec(t *rapid.T, kind v1alpha1.Kind) spec {
	s := spec{kind: kind, dryRun: rarely(t, "dryRun")}
	switch kind {
	case v1alpha1.KindLabelRule:
		s.selector, s.key, s.takeOver = oneOf(t, "selector", "", "", zoneLabel), oneOf(t, "key", gpuLabel, gpuLabel, tierLabel), rarely(t, "takeOver")
		s.overridable = rarely(t, "overridable")
		s.expression = oneOf(t, "expression", hasGPU, hasGPU, hasGPU, always, gpuCount, secondGPU, uncompilable)
	case v1alpha1.KindDevicePool:
		s.selector, s.takeOver, s.limit = oneOf(t, "selector", "", zoneLabel, gpuLabel), rarely(t, "takeOver"), oneOf(t, "count", 0, 2)
		s.expression = oneOf(t, "expression", isNIC, isNIC, isNIC, isNIC, uncompilable)
	case v1alpha1.KindReadinessRule:
		s.selector, s.key = oneOf(t, "selector", "", gpuLabel, zoneLabel), oneOf(t, "key", firstTaint, firstTaint, secondTaint)
		s.expression = oneOf(t, "expression", allRespond, noneMissing, conditionOnly, allRespond, noneMissing, conditionOnly, uncompilable)
		s.mode = string(oneOf(t, "mode", v1alpha1.Continuous, v1alpha1.Continuous, v1alpha1.Continuous, v1alpha1.BootstrapOnly, v1alpha1.PerBoot))
		s.limit, s.waits = oneOf(t, "maxUnavailable", 0, 1), rarely(t, "waits")
	default:
		s.expression, s.limit = oneOf(t, "expression", ownName, ownName, ownName, ownName, uncompilable), oneOf(t, "maxMissingNodes", 0, 1)
		s.mode = string(oneOf(t, "mode", v1alpha1.CleanupAuto, v1alpha1.CleanupAuto, v1alpha1.CleanupImmediate, v1alpha1.CleanupDisabled))
		s.patient, s.ifReplaced = s.mode == string(v1alpha1.CleanupAuto) && rarely(t, "patient"), rapid.Bool().Draw(t, "deleteIfReplaced")
	}
	return s
}

// keyName drops a key's field and a taint's effect.
func keyName(key string) string { return strings.Split(key, ":")[1] }

// String returns the spec as JSON.
func (s spec) String() string {
	var fields []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			fields = append(fields, fmt.Sprintf(format, args...))
		}
	}
	add(s.dryRun, `"dryRun": true`)
	add(s.takeOver, `"takeOver": true`)
	add(s.maxRemovals > 0, `"maxRemovals": %d`, s.maxRemovals)
	if s.selector != "" {
		add(true, `"nodeSelector": {"matchLabels": {%q: "true"}}`, keyName(s.selector))
	}
	switch s.kind {
	case v1alpha1.KindLabelRule:
		isValue := s.expression == gpuCount || s.expression == secondGPU || s.expression == kernelVersion
		value := cmp.Or(s.value, "true")
		second := either(s.secondLabel, fmt.Sprintf(`, {"key": %q, "value": %q}`, keyName(tierLabel), value), "")
		add(isValue, `"labels": [{"key": %q, "valueExpression": %q, "overridable": %t}%s]`, keyName(s.key), s.expression, s.overridable, second)
		add(!isValue, `"labels": [{"key": %q, "value": %q, "overridable": %t}%s], "when": %q`, keyName(s.key), value, s.overridable, second, s.expression)
	case v1alpha1.KindDevicePool:
		add(true, `"select": %q, "resourceName": %q, "annotation": %q`, s.expression, keyName(poolResource), keyName(poolList))
		add(true, `"annotationExpression": "{'pciAddress': device.pciAddress}"`)
		add(s.limit > 0, `"count": %d`, s.limit)
	case v1alpha1.KindReadinessRule:
		add(true, `"taint": {"key": %q, "effect": %q}, "enforcementMode": %q`, keyName(s.key), strings.Split(s.key, ":")[2], s.mode)
		add(s.expression == conditionOnly, `"conditions": [{"type": %q, "requiredStatus": "True"}]`, readyCondition)
		second := either(s.secondCheck != "", fmt.Sprintf(`, {"name": "second", "expression": %q}`, s.secondCheck), "")
		add(s.expression != conditionOnly, `"checks": [{"name": "check", "expression": %q}%s]`, s.expression, second)
		add(s.nodeCondition, `"nodeCondition": %q`, keyName(healthCondition))
		add(s.manual, `"recovery": "Manual"`)
		add(s.limit > 0, `"maxUnavailable": %d`, s.limit)
		add(s.waits, `"failAfter": %q, "recoverAfter": %[1]q`, wait)
	default:
		add(true, `"target": {"apiVersion": "v1", "kind": "PersistentVolume"}, "deleteClaim": true, "nodeName": %q, "mode": %q`, s.expression, s.mode)
		add(true, `"gracePeriod": %q, "maxMissingNodes": %d`, s.gracePeriod(), cmp.Or(s.limit, len(nodeNames)))
		add(s.ifReplaced, `"deleteIfReplaced": true`)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
