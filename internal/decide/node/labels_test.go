package node

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const countGPUs = `when: size(gpus) > 0, labels: [{key: gpus, valueExpression: string(size(gpus))}]`

func TestLabelRules(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"labels follow the hardware": func(w *world) {
			w.labelRule("r", countGPUs)
			w.report(gpu(1), gpu(2))
			w.expect("+label gpus=2")
			w.report(gpu(1))
			w.expect("+label gpus=1")
			w.report()
			w.expect("-label gpus")
		},
		"a rule that names no hardware needs no probe": func(w *world) {
			w.labelRule("r", `annotations: [{key: name, valueExpression: node.name}]`)
			w.expect("+annotation name")
			require.Equal(w.t, "a", w.node.GetAnnotations()["name"])
		},
		"ours is repaired when it is edited or removed": func(w *world) {
			w.labelRule("r", `labels: [{key: k, value: v}]`)
			w.expect("+label k=v")
			w.node.Labels["k"] = "other"
			w.expect("+label k=v")
			delete(w.node.GetLabels(), "k")
			w.expect("+label k=v")
		},
		"an invalid value fails that rule alone, and freezes it": func(w *world) {
			w.labelRule("bad", `labels: [{key: k, valueExpression: "gpus[0].productName"}, {key: also, value: v}]`)
			w.labelRule("good", countGPUs)
			device := gpu(1)
			device.ProductName = "H100"
			w.report(device)
			w.expect("+label also=v, +label gpus=1, +label k=H100")
			device.ProductName = "GH100 [H100]"
			w.report(device, gpu(2))
			w.expect("+label gpus=2")
			w.expectVerdict("bad", Failed, ReasonInvalidValue, `"GH100 [H100]" is not a valid value`)
			w.report()
			w.expect("-label gpus")
			w.expectVerdict("bad", Failed, ReasonExpressionFailed, "index out of bounds")
		},
		"a rule that stops compiling freezes what it owns": func(w *world) {
			w.labelRule("r", countGPUs)
			w.report(gpu(1))
			w.expect("+label gpus=1")
			w.labelRule("r", `when: size(gpus) >, nodeSelector: {matchLabels: {a: b}}, labels: [{key: other, value: v}]`)
			require.ErrorContains(w.t, w.rules["r"].Err, "spec.when: 1:13: Syntax error")
			w.expect()
		},
		"a label rule does not see our labels": func(w *world) {
			w.labelRule("first", `labels: [{key: k, value: v}]`)
			w.labelRule("selects", `nodeSelector: {matchLabels: {k: v}}, labels: [{key: a, value: v}]`)
			w.labelRule("reads", `when: '"k" in node.labels', labels: [{key: b, value: v}]`)
			w.expect("+label k=v")
		},
		"an annotation that would not fit is left out, and the rest is written": func(w *world) {
			w.node.Annotations["big"] = strings.Repeat("x", maxAnnotationBytes)
			w.labelRule("r", `labels: [{key: k, value: v}], annotations: [{key: more, value: v}]`)
			w.expect("+label k=v")
			w.expectVerdict("r", Failed, ReasonConflict, "past 200 KiB")
		},
	})
}

func TestUnknownIsNotAbsent(t *testing.T) {
	for why, lose := range map[string]func(*world){
		"the probe has not reported":              (*world).restart,
		"the probe has been silent for 5 minutes": func(w *world) { w.report(); w.now = w.now.Add(ReportTTL) },
		"the probe's scan was incomplete":         func(w *world) { w.reportInventory(&pb.Inventory{}) },
		"the report and the Node are from different boots": func(w *world) {
			w.reportInventory(&pb.Inventory{Complete: true, BootId: "boot-0"})
		},
	} {
		t.Run(why, func(t *testing.T) {
			w := newWorld(t)
			w.labelRule("labels", countGPUs)
			w.pool("pool", `select: has(device.gpu), resourceName: example.com/gpus`)
			w.gate("gate", `checks: [{name: gpus, expression: size(gpus) == 1}]`)
			w.report(gpu(1))
			w.expect("+label gpus=1, +resource example.com/gpus=1")
			require.Equal(t, w.now.Add(5*time.Minute), w.last.WakeAt)
			lose(w)
			w.expect()
			for _, rule := range []string{"labels", "pool", "gate"} {
				w.expectVerdict(rule, Unknown, "", why)
			}
		})
	}
}

func TestOnlyOurs(t *testing.T) {
	const setK = `labels: [{key: k, value: v}]`
	scenarios(t, map[string]func(*world){
		"a foreign label is never overwritten, or removed": func(w *world) {
			w.node.Labels["k"], w.node.Labels["same"] = "theirs", "v"
			w.labelRule("r", `labels: [{key: k, value: v}, {key: same, value: v}, {key: free, value: v}]`)
			w.expect("+label free=v")
			w.expectVerdict("r", Failed, ReasonConflict, "label k was set by someone else")
			delete(w.rules, "r")
			w.expect("-label free")
			require.Empty(w.t, w.node.GetAnnotations())
		},
		"takeOver makes it ours": func(w *world) {
			w.node.Labels["k"] = "v"
			w.labelRule("r", setK+", takeOver: true")
			w.expect("record")
			delete(w.rules, "r")
			w.expect("-label k")
		},
		"a person's value stands on an overridable key, until they remove it": func(w *world) {
			w.labelRule("r", `labels: [{key: k, value: v, overridable: true}]`)
			w.expect("+label k=v")
			w.labelRule("r", `labels: [{key: k, value: v2, overridable: true}]`)
			w.expect("+label k=v2")
			w.node.Labels["k"] = "mine"
			w.expect("record")
			w.expectVerdict("r", Converged, "", "")
			delete(w.node.GetLabels(), "k")
			w.expect("+label k=v2")
			w.node.Labels["k"] = "mine"
			delete(w.rules, "r")
			w.expect("record")
		},
		"a rule that stops selecting the node takes exactly its keys": func(w *world) {
			w.node.Labels["pool"] = "a"
			w.labelRule("r", setK+", nodeSelector: {matchLabels: {pool: a}}")
			w.labelRule("other", `labels: [{key: stays, value: v}]`)
			w.expect("+label k=v, +label stays=v")
			w.node.Labels["pool"] = "b"
			w.expect("-label k")
		},
		"the older rule wins a clash, and its key then passes on with no gap": func(w *world) {
			w.labelRule("z-old", setK)
			w.labelRule("a-new", `labels: [{key: k, value: new}]`)
			w.expect("+label k=v")
			w.expectVerdict("a-new", Failed, ReasonConflict, "belongs to the older LabelRule/z-old")
			delete(w.rules, "z-old")
			w.expect("+label k=new")
		},
		"a younger rule takes over no key that it would only lose to an older one": func(w *world) {
			w.node.Labels["k"] = "theirs"
			w.labelRule("old", setK)
			w.labelRule("new", `takeOver: true, labels: [{key: k, value: new}]`)
			w.expect()
			w.expectVerdict("new", Failed, ReasonConflict, "the older LabelRule/old wants another value")
			delete(w.rules, "old")
			w.expect("+label k=new")
		},
		"of two rules made in one second, the one that has the key keeps it": func(w *world) {
			w.labelRule("z-old", setK)
			w.expect("+label k=v")
			w.now = w.now.Add(-time.Second)
			w.labelRule("a-new", `labels: [{key: k, value: new}]`)
			w.expect()
		},
		"a renamed rule inherits its keys though the probe is silent": func(w *world) {
			w.labelRule("old", countGPUs)
			w.report(gpu(1))
			w.expect("+label gpus=1")
			w.restart()
			w.labelRule("new", countGPUs)
			delete(w.rules, "old")
			w.expect("record")
			w.report()
			w.expect("-label gpus")
		},
		"keys stay while their kind is not listed, or their rule was only just deleted": func(w *world) {
			w.labelRule("r", setK)
			w.expect("+label k=v")
			delete(w.rules, "r")
			w.options.UnlistedKinds = []v1alpha1.Kind{v1alpha1.KindLabelRule}
			w.expect()
			w.options.UnlistedKinds, w.options.RecentlyDeleted = nil, []string{"LabelRule/r"}
			w.expect()
			w.options.RecentlyDeleted = nil
			w.expect("-label k")
		},
		"a record that names a reserved key removes nothing reserved": func(w *world) {
			w.node.Labels["kubernetes.io/hostname"] = "a"
			w.node.Annotations[ownership.RecordAnnotation] = `{"v":1,"node":"uid","rules":{"LabelRule/x":{"keys":["label:kubernetes.io/hostname"]}}}`
			w.expect("record")
		},
		"a damaged record removes nothing, and is reported": func(w *world) {
			w.labelRule("r", setK)
			w.expect("+label k=v")
			w.node.Annotations[ownership.RecordAnnotation] = `{"v":1,"node":"uid","rules":`
			w.labelRule("r", `labels: [{key: other, value: v}]`)
			w.expect()
			w.expectVerdict("r", Failed, ReasonDamagedRecord, "nodemuster.io/record")
		},
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"a preview is pending, and deleting it removes nothing": func(w *world) {
			w.node.Labels["gpus"] = "9"
			w.labelRule("r", countGPUs+", takeOver: true, dryRun: true")
			w.report(gpu(1))
			w.expect()
			w.expectVerdict("r", Pending, "", "")
			delete(w.rules, "r")
			w.expect()
		},
		"switching to dry run freezes what the rule owns": func(w *world) {
			w.labelRule("r", countGPUs)
			w.report(gpu(1))
			w.expect("+label gpus=1")
			w.labelRule("r", countGPUs+", dryRun: true")
			w.expect()
			w.expectVerdict("r", Converged, "", "")
			w.report()
			w.expect()
			w.expectVerdict("r", Pending, "", "")
			w.labelRule("r", countGPUs+", dryRun: true, nodeSelector: {matchLabels: {a: b}}")
			w.expect()
		},
	})
}

func TestRulesThatAreRefused(t *testing.T) {
	w := newWorld(t)
	for want, add := range map[string]func(){
		`spec.labels[0].key: "kubernetes.io/role" is reserved`: func() { w.labelRule("r", `labels: [{key: kubernetes.io/role, value: v}]`) },
		`spec.annotations[0].key: "nodemuster.io/record" is`:   func() { w.labelRule("r", `annotations: [{key: nodemuster.io/record, value: v}]`) },
		"spec.labels[0].valueExpression: 1:1: the expression":  func() { w.labelRule("r", `labels: [{key: k, valueExpression: size(gpus)}]`) },
		"cannot take over a label that it selects on": func() {
			w.labelRule("r", `labels: [{key: k, value: v}], takeOver: true, nodeSelector: {matchLabels: {k: v}}`)
		},
		"spec.nodeSelector: ":                   func() { w.labelRule("r", `nodeSelector: {matchExpressions: [{key: k, operator: In}]}`) },
		`spec.resourceName: "cpu" is reserved`:  func() { w.pool("r", `select: "true", resourceName: cpu`) },
		"spec.checks: nothing to check":         func() { w.gate("r", `dryRun: false`) },
		`spec.maxUnavailable: "ten%" is not a `: func() { w.gate("r", `checks: [{name: c, expression: "true"}], maxUnavailable: ten%`) },
	} {
		add()
		require.ErrorContains(t, w.rules["r"].Err, want)
		w.expect()
	}
}
