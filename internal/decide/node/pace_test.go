package node

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	slowTruth = `'lists.range(4000).all(i, i >= 0) && node.name != ""'`
	slowCheck = `checks: [{name: slow, expression: ` + slowTruth + `}]`
	onHealthy = `conditions: [{type: Healthy, requiredStatus: "True"}]`
)

func TestDeferredRules(t *testing.T) {
	quickly := func(w *world) { w.facts.Paces = new(QuickPaces()) }
	scenarios(t, map[string]func(*world){
		"a gate closes on its condition before its slow check has run": func(w *world) {
			quickly(w)
			w.gate("g", onHealthy+", "+slowCheck)
			w.condition("Healthy", "False")
			w.expectChanges("+" + gateTaint)
			w.condition("Healthy", "True")
			w.expectChanges()
			w.expectVerdict("g", Unknown, "", deferredMessage)
			w.facts.Paces = nil
			w.expectChanges("-" + gateTaint)
		},
		"a new node is not closed for a check that has yet to run": func(w *world) {
			quickly(w)
			w.gate("g", slowCheck)
			w.join()
			w.expectChanges()
			require.True(w.t, w.last.IsPartial())
		},
		"a gate does not close for a label that a deferred rule has yet to set": func(w *world) {
			quickly(w)
			w.labelRule("l", `labels: [{key: example.com/ok, value: v}], when: `+slowTruth)
			w.gateWithEffect("g", `checks: [{name: ok, expression: '"example.com/ok" in node.labels'}]`, "NoExecute")
			w.expectChanges()
			require.True(w.t, w.last.IsPartial())
			w.facts.Paces = nil
			w.expectChanges("+label example.com/ok=v")
		},
		"while a rule is deferred, nothing goes with a closing": func(w *world) {
			w.labelRule("deselected", `labels: [{key: example.com/d, value: v}]`)
			w.gateWithEffect("opening", `conditions: [{type: Other, requiredStatus: "True"}]`, "PreferNoSchedule")
			w.gate("g", onHealthy)
			w.condition("Healthy", "True")
			w.condition("Other", "False")
			w.expectChanges("+label example.com/d=v, +" + strings.Replace(gateTaint, "NoSchedule", "PreferNoSchedule", 1))
			quickly(w)
			w.labelRule("deselected", `nodeSelector: {matchLabels: {a: b}}, labels: [{key: example.com/d, value: v}]`)
			w.labelRule("slow", `labels: [{key: example.com/slow, value: v}], when: `+slowTruth)
			w.labelRule("quick", `labels: [{key: example.com/quick, value: v}]`)
			w.condition("Healthy", "False")
			w.condition("Other", "True")
			changes := w.decide().Changes
			require.Len(w.t, changes, 1)
			require.Equal(w.t, "ReadinessRule/g", changes[0].GetRule())
		},
		"a gate keeps a node whose label came from a dry run that is not compiled yet": func(w *world) {
			const spec = `labels: [{key: example.com/gpu, value: v}], when: size(gpus) > 0`
			w.labelRule("l", spec)
			w.gate("g", `nodeSelector: {matchLabels: {example.com/gpu: v}}, checks: [{name: gpu, expression: size(gpus) > 0}]`)
			w.report(gpu(1))
			w.expectChanges("+label example.com/gpu=v")
			w.report()
			w.expectChanges("-label example.com/gpu, +" + gateTaint)
			delete(w.rules, "l")
			w.options.Uncompiled = []string{"LabelRule/l"}
			w.expectChanges()
		},
		"no slow rule uses up another gate's allowance": func(w *world) {
			quickly(w)
			w.labelRule("l", `labels: [{key: example.com/l, value: v}], when: `+slowTruth)
			w.gate("dry", "dryRun: true, "+slowCheck)
			w.gate("slow", slowCheck)
			w.gate("g", `checks: [{name: quick, expression: 'size("a") == 2'}]`)
			w.expectChanges("+" + gateTaint)
			require.Equal(w.t, [TierCount]bool{true, true, true}, w.last.Deferred)
		},
		"many quick dry runs share one allowance": func(w *world) {
			quickly(w)
			for i := range 500 {
				w.labelRule(fmt.Sprint("l", i), `dryRun: true, labels: [{key: example.com/l, value: v}], when: node.name != ""`)
			}
			w.decide()
			w.expectVerdict("l499", Unknown, "", deferredMessage)
			require.False(w.t, w.last.IsPartial())
		},
		"a wait goes on while its gate is deferred": func(w *world) {
			w.gate("g", `failAfter: 1m, checks: [{name: slow, expression: 'lists.range(4000).all(i, i >= 0) && node.name == ""'}]`)
			w.expectChanges()
			quickly(w)
			w.wait(time.Minute)
			w.expectChanges()
			w.facts.Paces = nil
			w.expectChanges("+" + gateTaint)
		},
		"the keys of a dry run that is not compiled yet stay": func(w *world) {
			w.labelRule("l", `labels: [{key: example.com/l, value: v}]`)
			w.expectChanges("+label example.com/l=v")
			delete(w.rules, "l")
			w.options.Uncompiled = []string{"LabelRule/l"}
			w.expect()
		},
	})
}

func TestTheSizeOfARuleIsLimited(t *testing.T) {
	w := newWorld(t)
	var labels strings.Builder
	for i := range 64 {
		fmt.Fprintf(&labels, `{key: example.com/l%d, valueExpression: 'string("".matches("(abcdefgh){999}"))'}, `, i)
	}
	w.labelRule("l", "labels: ["+labels.String()+"]")
	require.EqualError(t, w.rules["l"].Err, "spec.labels[51].valueExpression: compiled, the rule's expressions pass the limit of 32 MiB; split the rule")
}
