package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	gpuLabels = `when: 'gpus.exists(g, g.vendorId == "10de")', labels: [{key: example.com/gpu, value: "true"}]`
	nicPool   = `select: has(device.nic), resourceName: example.com/nics, annotation: example.com/nics`
)

// holding returns a world in which every removal is held, so that whatever changes there is not a removal.
func holding(w *world) *world {
	w.permission = OnHold
	w.report(gpu(1), nic(2), nic(3))
	return w
}

func (w *world) expectHeld(name, message string) {
	w.t.Helper()
	w.expectVerdict(name, Held, ReasonMaxRemovals, message)
	require.True(w.t, w.verdict(name).Removal.Due)
}

func TestRemovals(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"a typo in when is held, and goes ahead once allowed": func(w *world) {
			holding(w).labelRule("r", gpuLabels)
			w.expect("+label example.com/gpu=true")
			w.labelRule("r", `when: 'gpus.exists(g, g.vendorId == "10DE")', labels: [{key: example.com/gpu, value: "true"}]`)
			w.expect()
			w.expectHeld("r", "label example.com/gpu would be removed (the rule's `when` is false)")
			require.Len(w.t, w.last.HeldRemovals, 1)
			w.permission = Allowed
			w.expect("-label example.com/gpu")
		},
		"the message of a hold always names the same key": func(w *world) {
			const keys = `labels: [{key: c, value: v}, {key: a, value: v}, {key: b, value: v}]`
			holding(w).labelRule("r", keys)
			w.expect("+label a=v, +label b=v, +label c=v")
			w.labelRule("r", `when: "false", `+keys)
			for range 50 {
				w.expect()
				w.expectHeld("r", "label a would be removed")
			}
		},
		"a typo in a value is held through a restart, while the rule's other keys change": func(w *world) {
			holding(w).labelRule("r", `labels: [{key: example.com/a, value: "true", overridable: true}]`)
			w.expect("+label example.com/a=true")
			w.labelRule("r", `labels: [{key: example.com/a, value: "ture", overridable: true}, {key: example.com/b, value: "1"}]`)
			w.expect("+label example.com/b=1")
			w.expectHeld("r", `would change from "true" to "ture"`)
			w.restart()
			w.expect()
			w.permission = Allowed
			w.expect("+label example.com/a=ture")
		},
		"while the fleet is counted the key stays and the node is pending": func(w *world) {
			holding(w).labelRule("r", gpuLabels)
			w.expect("+label example.com/gpu=true")
			w.permission = Counting
			w.report()
			w.expect()
			require.True(w.t, w.last.AwaitsCount)
			require.Equal(w.t, Pending, w.verdict("r").State)
		},
		"a value that follows the facts is not a removal, even after an edit": func(w *world) {
			holding(w).labelRule("r", `labels: [{key: example.com/kernel, valueExpression: node.kernelVersion}]`)
			w.node.System.KernelVersion = "6.1"
			w.expect("+label example.com/kernel=6.1")
			w.labelRule("r", `when: "true", labels: [{key: example.com/kernel, valueExpression: node.kernelVersion}]`)
			w.expect()
			w.node.System.KernelVersion = "6.2"
			w.expect("+label example.com/kernel=6.2")
		},
		"a value follows the facts while an edit of another key is held": func(w *world) {
			const kernel = `{key: example.com/kernel, valueExpression: node.kernelVersion}`
			holding(w).labelRule("r", `when: size(gpus) > 0, labels: [{key: example.com/a, value: "true"}, `+kernel+`]`)
			w.node.System.KernelVersion = "6.1"
			w.expect("+label example.com/a=true, +label example.com/kernel=6.1")
			w.labelRule("r", `when: size(gpus) > 0, labels: [{key: example.com/a, value: "ture"}, `+kernel+`]`)
			w.expect()
			w.facts.Machine, w.node.System.KernelVersion = nil, "6.2"
			w.expect()
			holding(w).expect("+label example.com/kernel=6.2")
			w.expectHeld("r", "ture")
		},
		"an edit still counts on a node that was unknown when it was made": func(w *world) {
			holding(w).labelRule("r", gpuLabels)
			w.expect("+label example.com/gpu=true")
			w.facts.Machine = nil
			w.labelRule("r", `when: size(gpus) > 0, labels: [{key: example.com/gpu, value: "ture"}]`)
			w.expect()
			require.Equal(w.t, RemovalVerdict{Carries: true, Unknown: true, EditPending: true}, w.verdict("r").Removal)
			holding(w).expect()
			w.expectHeld("r", "ture")
		},
		"adding a label does not put an unknown node's next value down to the edit": func(w *world) {
			const kernel = `{key: example.com/kernel, valueExpression: node.kernelVersion}`
			holding(w).labelRule("r", `when: size(gpus) > 0, labels: [`+kernel+`]`)
			w.node.System.KernelVersion = "6.1"
			w.expect("+label example.com/kernel=6.1")
			w.facts.Machine = nil
			earlier := w.rules["r"]
			w.labelRule("r", `when: size(gpus) > 0, labels: [`+kernel+`, {key: example.com/a, value: "1"}]`)
			w.rules["r"].NoteUneditedValues(earlier, true)
			w.expect()
			w.node.System.KernelVersion = "6.2"
			holding(w).expect("+label example.com/a=1, +label example.com/kernel=6.2")
		},
		"a second edit does not let the value of a held one through": func(w *world) {
			holding(w).labelRule("r", `labels: [{key: example.com/a, value: "true"}]`)
			w.expect("+label example.com/a=true")
			for i, spec := range []string{"", `when: "true", `} {
				earlier := w.rules["r"]
				w.labelRule("r", spec+`labels: [{key: example.com/a, value: "ture"}]`)
				w.rules["r"].NoteUneditedValues(earlier, i == 0)
				w.expect()
			}
		},
		"a key goes freely from an unedited rule that reads no devices": func(w *world) {
			holding(w).labelRule("r", `nodeSelector: {matchLabels: {pool: a}}, labels: [{key: example.com/a, value: "true"}]`)
			w.node.Labels["pool"] = "a"
			w.expect("+label example.com/a=true")
			delete(w.node.Labels, "pool")
			w.expect("-label example.com/a")
		},
		"a typo that hands a key to another rule is held": func(w *world) {
			holding(w).labelRule("r", gpuLabels)
			w.labelRule("fallback", `labels: [{key: example.com/gpu, value: "false"}]`)
			w.expect("+label example.com/gpu=true")
			w.labelRule("r", `when: "false", labels: [{key: example.com/gpu, value: "true"}]`)
			w.expect()
			w.expectHeld("r", `would change from "true" to "false"`)
		},
		"renaming and deleting are not removals": func(w *world) {
			holding(w).labelRule("old", gpuLabels)
			w.expect("+label example.com/gpu=true")
			w.labelRule("new", gpuLabels)
			w.delete("old")
			w.expect("record")
			w.delete("new")
			w.expect("-label example.com/gpu")
		},
		"a node carries the keys of a rule that is taking them over": func(w *world) {
			holding(w).labelRule("old", gpuLabels)
			w.expect("+label example.com/gpu=true")
			w.delete("old")
			w.labelRule("new", gpuLabels)
			require.True(w.t, w.decide().Verdicts[0].Removal.Carries)
		},
		"a replacement with another value is held although it was created first": func(w *world) {
			holding(w).labelRule("old", gpuLabels)
			w.expect("+label example.com/gpu=true")
			w.labelRule("new", `labels: [{key: example.com/gpu, value: "ture"}]`)
			w.expect()
			w.delete("old")
			w.expect("record")
			w.expectHeld("new", `would change from "true" to "ture"`)
		},
		"a replacement with another value is held": func(w *world) {
			holding(w).labelRule("old", gpuLabels)
			w.expect("+label example.com/gpu=true")
			w.delete("old")
			w.labelRule("new", `labels: [{key: example.com/gpu, value: "ture"}]`)
			w.expect("record")
			w.expectHeld("new", "ture")
		},
		"an absent rule is held until its entry says that it was deleted": func(w *world) {
			holding(w).pool("p", nicPool)
			w.expect("+annotation example.com/nics, +resource example.com/nics=2")
			delete(w.rules, "p")
			w.expect()
			w.expectHeld("p", "the rule does not exist")

			record := w.facts.Node.Record
			entry := record.Rules["DevicePool/p"]
			entry.Deleted = true
			record.Rules = map[string]ownership.Entry{"DevicePool/p": entry}
			w.node.Annotations[ownership.RecordAnnotation] = *record.Text()
			w.expect("-annotation example.com/nics, -resource example.com/nics")
		},
		"a pool's resource and annotation are held together, and a shortfall counts as held": func(w *world) {
			holding(w).pool("p", nicPool+", count: 2")
			w.expect("+annotation example.com/nics, +resource example.com/nics=2")
			w.report(gpu(1), nic(2))
			w.expect()
			w.expectHeld("p", "example.com/nics would change")
			w.permission = Allowed
			w.expect("+annotation example.com/nics, +resource example.com/nics=1")
		},
		"a pool grows, and is repaired downwards, without asking": func(w *world) {
			holding(w).pool("p", nicPool)
			w.expect("+annotation example.com/nics, +resource example.com/nics=2")
			w.report(nic(2), nic(3), nic(4))
			w.expect("+annotation example.com/nics, +resource example.com/nics=3")
			w.node.Resources["example.com/nics"] = "9"
			w.expect("+resource example.com/nics=3")
		},
		"a pool sees the label that a hold keeps": func(w *world) {
			holding(w).labelRule("r", gpuLabels)
			w.pool("p", nicPool+`, nodeSelector: {matchLabels: {example.com/gpu: "true"}}`)
			w.expect("+label example.com/gpu=true, +annotation example.com/nics, +resource example.com/nics=2")
			w.report(nic(2), nic(3))
			w.expect()
			require.Equal(w.t, Converged, w.verdict("p").State)
			require.False(w.t, w.verdict("p").Removal.Due)
		},
		"an edited selector lifts only the taint of a node that passes": func(w *world) {
			holding(w).gate("g", netReady)
			w.expect("+" + gateTaint)
			w.gate("g", netReady+", nodeSelector: {matchLabels: {typo: x}}")
			w.expect()
			w.expectHeld("g", "no longer selects")
			require.Equal(w.t, GateVerdict{Closed: true, Disrupted: true}, w.verdict("g").Gate)
			w.condition("Net", "True")
			w.expect("-" + gateTaint)
		},
		"an absent gate keeps its taint, though an open gate shares it and the Node is restored": func(w *world) {
			holding(w).gate("g", netReady)
			w.gate("another", `checks: [{name: c, expression: "true"}]`)
			w.expect("+" + gateTaint)
			delete(w.rules, "g")
			w.node.Uid = "restored"
			w.expect("record")
			w.expectHeld("g", gateTaint+" would be removed")
			require.True(w.t, w.facts.Node.HasGateTaint)
		},
		"a dry run is due a removal without asking": func(w *world) {
			holding(w).labelRule("r", gpuLabels)
			w.expect("+label example.com/gpu=true")
			w.labelRule("r", `dryRun: true, labels: [{key: example.com/gpu, value: "ture"}]`)
			w.expect()
			require.Equal(w.t, RemovalVerdict{Carries: true, Due: true, EditPending: true}, w.verdict("r").Removal)
		},
	})
}

func TestLimits(t *testing.T) {
	for nodes, want := range map[int]int{0: 3, 30: 3, 31: 4, 5000: 500} {
		require.Equal(t, want, DefaultMaxRemovals.Of(nodes), "of %d", nodes)
	}
	w := newWorld(t)
	w.labelRule("r", gpuLabels+", maxRemovals: 0")
	require.Equal(t, 0, w.rules["r"].MaxRemovals.Of(100))
	w.pool("p", nicPool+", maxRemovals: many")
	require.EqualError(t, w.rules["p"].Err, `spec.maxRemovals: "many" is not a number of nodes or a percentage`)
}
