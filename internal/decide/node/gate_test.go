package node

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	netReady     = `conditions: [{type: Net, requiredStatus: "True"}]`
	twoGPUs      = `checks: [{name: two-gpus, expression: size(gpus) == 2}]`
	allAlive     = `checks: [{name: alive, expression: "gpus.all(g, !has(g.responding) || g.responding)"}]`
	wholeOnLabel = `checks: [{name: whole, expression: size(missing) == 0}], nodeSelector: {matchLabels: {gpus: "2"}}`
	closes       = "+" + gateTaint
	opens        = "-" + gateTaint
)

func TestWhatAGateChecks(t *testing.T) {
	const both = `conditions: [{type: A, requiredStatus: "True"}, {type: B, requiredStatus: "False"}]`
	for name, test := range map[string]struct {
		spec, a, b, why string
	}{
		"all conditions hold":            {both, "True", "False", ""},
		"one of all does not":            {both, "True", "True", "condition B is True"},
		"one of any does":                {both + ", conditionPolicy: anyOf", "False", "False", ""},
		"none of any does":               {both + ", conditionPolicy: anyOf", "False", "", "condition A is False; condition B is not reported"},
		"a missing condition is Unknown": {`conditions: [{type: A, requiredStatus: Unknown}]`, "", "", ""},
		"or else has its default":        {`conditions: [{type: A, requiredStatus: "False", defaultStatus: "False"}]`, "", "", ""},
		"checks must hold as well":       {both + `, conditionPolicy: anyOf, checks: [{name: c, expression: "false"}]`, "True", "", "check c failed"},
		"a known failure beats unknown":  {both + ", " + twoGPUs, "False", "False", "condition A is False"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for name, status := range map[string]string{"A": test.a, "B": test.b} {
				if status != "" {
					w.condition(name, status)
				}
			}
			w.gate("g", test.spec)
			if test.why == "" {
				w.expect()
				return
			}
			w.expect(closes)
			closure := NewNode(w.node, nil).Record.Rules["ReadinessRule/g"].Gate.Closed
			require.Equal(t, []any{test.why, w.now}, []any{closure.Reason, closure.Since})
		})
	}
}

func TestGateModes(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"a newer node is closed until it first passes, and only then": func(w *world) {
			w.gate("g", twoGPUs+", recoverAfter: 1h")
			w.join()
			w.noSlots = true
			w.expect(closes)
			w.report(gpu(1), gpu(2))
			w.expect(opens)
			w.restart()
			w.expect()
		},
		"within one second, newer goes by which was seen first": func(w *world) {
			w.gate("g", twoGPUs)
			w.node.Created = timestamppb.New(w.now)
			w.expect()
			w.facts.Joined = w.now
			w.expect(closes)
		},
		"a start-up taint that is put back on a passing node is removed again": func(w *world) {
			w.gate("g", netReady+", enforcementMode: bootstrap-only")
			w.condition("Net", "True")
			for range 2 {
				w.taint()
				w.expect(opens)
			}
		},
		"bootstrap-only never closes again, unless the rule is made anew": func(w *world) {
			w.gate("g", netReady+", enforcementMode: bootstrap-only")
			w.expect(closes)
			w.condition("Net", "True")
			w.expect(opens)
			w.condition("Net", "False")
			w.expect()
			delete(w.rules, "g")
			w.gate("g", netReady+", enforcementMode: bootstrap-only")
			w.expect(closes)
		},
		"per-boot closes after a reboot until the condition is reported again": func(w *world) {
			w.gate("g", netReady+", enforcementMode: per-boot")
			w.condition("Net", "True")
			w.expect("record")
			w.wait(time.Hour)
			w.noSlots, w.node.System.BootId = true, "boot-2"
			w.expect(closes)
			w.restart()
			w.expect()
			w.condition("Net", "True")
			w.expect(opens)
			w.condition("Net", "False")
			w.expect()
		},
		"per-boot goes by the probe's boot time where there is one": func(w *world) {
			w.gate("g", netReady+", enforcementMode: per-boot")
			w.condition("Net", "True")
			w.expect("record")
			w.wait(time.Hour)
			w.reportInventory(&pb.Inventory{Complete: true, BootId: "boot-2", BootTime: timestamppb.New(w.now)})
			w.wait(time.Minute)
			w.condition("Net", "True")
			w.node.System.BootId = "boot-2"
			w.expect("record")
		},
		"per-boot does not trust a report from the earlier boot": func(w *world) {
			w.gate("g", twoGPUs+", enforcementMode: per-boot")
			w.reportInventory(&pb.Inventory{Complete: true, BootId: "boot-1", Devices: []*pb.Device{gpu(1), gpu(2)}})
			w.expect("record")
			w.node.System.BootId = "boot-2"
			w.expect(closes)
		},
	})
}

func TestGatesOwnAndShareTheirTaint(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"a node that leaves the selector loses the taint that we adopted": func(w *world) {
			w.node.Labels["pool"] = "a"
			w.taint()
			w.gate("g", netReady+", nodeSelector: {matchLabels: {pool: a}}")
			w.expect("record")
			w.node.Labels["pool"] = "b"
			w.expect(opens)
			w.taint()
			w.expect()
		},
		"a closed node that leaves the selector counts against maxUnavailable until it is open": func(w *world) {
			w.node.Labels["pool"] = "a"
			w.gate("g", netReady+", maxUnavailable: 1, nodeSelector: {matchLabels: {pool: a}}")
			w.expect(closes)
			w.node.Labels["pool"] = "b"
			w.decide()
			require.True(w.t, w.verdict("g").Gate.Disrupted)
			w.expect(opens)
			require.Empty(w.t, w.last.Verdicts)
		},
		"a taint that someone removes is put back, with no new slot": func(w *world) {
			w.gate("g", netReady)
			w.expect(closes)
			w.node.Taints, w.noSlots = nil, true
			w.expect(closes)
		},
		"a shared taint stays while any rule wants it, or cannot tell": func(w *world) {
			w.gate("net", netReady)
			w.gate("gpus", twoGPUs)
			w.report(gpu(1))
			w.expect(closes)
			w.report(gpu(1), gpu(2))
			w.expect("record")
			w.restart()
			w.condition("Net", "True")
			w.expect("record")
			w.report(gpu(1), gpu(2))
			w.expect(opens)
		},
		"a gate that waits for a label keeps a shared taint until the label is known": func(w *world) {
			w.labelRule("r", countGPUs)
			w.gate("net", netReady)
			w.gate("gpus", twoGPUs+", nodeSelector: {matchExpressions: [{key: gpus, operator: Exists}]}")
			w.condition("Net", "True")
			w.taint()
			w.expect("record")
			w.report()
			w.expect(opens)
		},
		"a copy of a gate counts a closed node against its maxUnavailable before that is recorded": func(w *world) {
			w.gate("old", netReady+", maxUnavailable: 1")
			w.expect(closes)
			w.gate("new", netReady+", maxUnavailable: 1")
			w.decide()
			require.True(w.t, w.verdict("new").Gate.Disrupted)
		},
		"a renamed gate keeps the taint, its slot and its wait": func(w *world) {
			w.gate("old", netReady+", recoverAfter: 1m")
			w.expect(closes)
			delete(w.rules, "old")
			w.gate("new", netReady+", recoverAfter: 1m")
			w.condition("Net", "True")
			w.expect("record")
			require.True(w.t, w.verdict("new").Gate.Disrupted)
			w.wait(time.Minute)
			w.expect(opens)
		},
	})
}

func deadGPU(bus int) *pb.Device {
	dead := gpu(bus)
	dead.Responding = new(false)
	return dead
}

// loseSelectedLabel leaves the gate "g" closed on a node that has lost its GPUs, and with them the label from rule "r".
func (w *world) loseSelectedLabel() {
	w.labelRule("r", countGPUs)
	w.gate("g", wholeOnLabel)
	w.report(gpu(1), gpu(2))
	w.expect("+label gpus=2")
	w.report()
	w.expect("-label gpus, " + closes)
}

func TestGatesWait(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"a flap starts the wait again, and so does a restart": func(w *world) {
			w.gate("g", netReady+", failAfter: 30s, recoverAfter: 10m")
			for _, step := range []struct {
				to, back, patch string
				wait            time.Duration
			}{{"False", "True", closes, 30 * time.Second}, {"True", "False", opens, 10 * time.Minute}} {
				for _, interrupt := range []func(){func() { w.condition("Net", step.back) }, w.restart, func() {}} {
					w.condition("Net", step.to)
					w.expect()
					end := w.last.WakeAt
					w.wait(end.Sub(w.now) - time.Second)
					w.expect()
					interrupt()
					w.expect()
				}
				require.Equal(w.t, w.now.Add(time.Second), w.last.WakeAt)
				w.wait(time.Second)
				w.expect(step.patch)
			}
		},
		"a held node is closed once there is a slot, and gets nothing if it recovers first": func(w *world) {
			w.gate("g", netReady+", maxUnavailable: 1")
			w.noSlots = true
			w.expect()
			w.expectVerdict("g", Held, ReasonMaxUnavailable, "condition Net is not reported")
			w.condition("Net", "True")
			w.noSlots = false
			w.expect()
			w.condition("Net", "False")
			w.expect(closes)
			w.condition("Net", "True")
			w.noSlots = true
			w.expect(opens)
		},
		"a node that joined during a long dry run is in use, and so needs a slot": func(w *world) {
			w.gate("g", netReady+", maxUnavailable: 1")
			w.join()
			w.wait(startUpPeriod)
			w.noSlots = true
			w.expect()
		},
		"an override holds until its time": func(w *world) {
			w.gate("g", netReady)
			w.expect(closes)
			w.node.Annotations["override.nodemuster.io/g"] = `{"state":"open","until":"2030-01-01T01:00:00Z","reason":"new cable"}`
			w.expect(opens)
			w.expectVerdict("g", Converged, "", "new cable")
			w.now = w.last.WakeAt
			w.expect(closes)
			w.condition("Net", "True")
			w.node.Annotations["override.nodemuster.io/g"] = `{"state":"closed","until":"2030-01-01T02:00:00Z","reason":"burn-in"}`
			w.expect()
			w.node.Annotations["override.nodemuster.io/g"] = `{"state":"closed","until":"2030-01-01T02:00:00Z"}`
			w.expect(opens)
			w.expectVerdict("g", Failed, ReasonInvalidOverride, "reason must not be empty")
		},
	})
}

func TestMaxUnavailable(t *testing.T) {
	for spec, want := range map[string]int{
		"taint: {key: k, effect: NoExecute}":                       3,
		"taint: {key: k, effect: NoExecute}, maxUnavailable: 100%": math.MaxInt32,
		"taint: {key: k, effect: NoSchedule}":                      11,
		"taint: {key: k, effect: NoSchedule}, maxUnavailable: 0":   0,
		"taint: {key: k, effect: NoSchedule}, maxUnavailable: 20%": 5,
	} {
		rule := CompileReadinessRule(&v1alpha1.ReadinessRule{Spec: parse[v1alpha1.ReadinessRuleSpec](t, netReady+", "+spec)}, nil)
		require.Equal(t, want, rule.MaxUnavailable.Of(21), spec)
	}
}

func TestAGatesPreviewIsWhatEnforcingDoes(t *testing.T) {
	for _, status := range []string{"True", "False"} {
		for _, tainted := range []bool{true, false} {
			for _, shared := range []bool{true, false} {
				w := newWorld(t)
				if w.condition("Net", status); tainted {
					w.taint()
				}
				if shared {
					w.gate("other", `checks: [{name: never, expression: "false"}]`)
					w.apply(w.decide().Action().GetSteps()[0])
				}
				w.gate("g", netReady+", dryRun: true")
				w.expect()
				preview, before := w.verdict("g").Gate, len(w.node.GetTaints())
				w.gate("g", netReady)
				for _, step := range w.decide().Action().GetSteps() {
					w.apply(step)
				}
				after := len(w.node.GetTaints())
				require.Equal(t, []bool{after > before, after < before}, []bool{preview.AddsTaint, preview.RemovesTaint}, "%s %v %v", status, tainted, shared)
			}
		}
	}
}
