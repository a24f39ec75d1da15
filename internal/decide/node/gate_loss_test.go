package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestLosingHardwareNeverOpensAGate(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"when all GPUs vanish with the label that the gate selects on": func(w *world) {
			w.labelRule("r", countGPUs)
			w.gate("g", wholeOnLabel)
			w.report(gpu(1), gpu(2))
			w.expect("+label gpus=2")
			w.restart()
			w.report()
			w.expect("-label gpus, " + closes)
			w.expectVerdict("g", Converged, "", "check whole failed (0000:01:00.0 (10de:2330) has vanished")
			w.restart()
			w.expect()
			w.report()
			w.expect()
			w.node.Annotations[ownership.AcceptedAnnotation] = "1"
			w.expect(opens)
		},
		"when the label goes with a driver, and no device is missing": func(w *world) {
			w.labelRule("r", `when: 'gpus.all(g, g.driver != "")', labels: [{key: driver, value: v}]`)
			w.gate("g", netReady+", nodeSelector: {matchLabels: {driver: v}}")
			w.report(gpu(1))
			w.expect("+label driver=v, " + closes)
			unbound := gpu(1)
			unbound.Driver = ""
			w.report(unbound)
			w.expect("-label driver")
		},
		"but gaining hardware can take a node out of one": func(w *world) {
			w.labelRule("r", countGPUs)
			w.gate("g", netReady+`, nodeSelector: {matchLabels: {gpus: "1"}}`)
			w.report(gpu(1))
			w.expect("+label gpus=1, " + closes)
			w.report(gpu(1), gpu(2))
			w.expect("+label gpus=2, " + opens)
		},
		"when the GPU that failed the check vanishes": func(w *world) {
			w.gate("g", allAlive)
			w.report(gpu(1), deadGPU(2))
			w.expect(closes)
			w.expectVerdict("g", Converged, "", "0000:02:00.0 is not responding")
			w.report(gpu(1))
			w.expectChanges()
			w.expectVerdict("g", Converged, "", "muster accept")
			w.report(gpu(1), gpu(2))
			w.expect(opens)
		},
		"when one that failed vanishes as another recovers, or as a NIC is added": func(w *world) {
			w.gate("g", allAlive)
			w.report(deadGPU(1), deadGPU(2))
			w.expect(closes)
			first, second := awakeGPU(1), awakeGPU(2)
			w.report(first)
			w.expectChanges()
			w.report(first, nic(3), nic(4))
			w.expect("record")
			w.report(first, second)
			w.expect(opens)
		},
		"when the gate is renamed while the hardware is not known": func(w *world) {
			w.gate("old", allAlive)
			w.report(gpu(1), deadGPU(2))
			w.expect(closes)
			w.restart()
			delete(w.rules, "old")
			w.gate("new", allAlive)
			w.expect("record")
			require.True(w.t, w.verdict("new").Gate.Disrupted)
			w.report(gpu(1))
			w.expectChanges()
		},
		"when the gate is renamed after the label has gone": func(w *world) {
			w.loseSelectedLabel()
			w.gate("new", wholeOnLabel)
			w.expect()
			delete(w.rules, "g")
			w.expect("record")
			w.expectVerdict("new", Converged, "", "check whole failed")
		},
		"while the label rule is being replaced, or cannot be listed": func(w *world) {
			w.loseSelectedLabel()
			delete(w.rules, "r")
			w.options.RecentlyDeleted = []string{"LabelRule/r"}
			w.expect()
			w.options.RecentlyDeleted, w.options.UnlistedKinds = nil, []v1alpha1.Kind{v1alpha1.KindLabelRule}
			w.expect()
			w.options.UnlistedKinds = nil
			w.expect(opens)
		},
		"when a spare port comes up while the driver is gone": func(w *world) {
			w.labelRule("r", `when: 'gpus.all(g, g.driver != "")', labels: [{key: driver, value: v}]`)
			w.gate("g", checks(eightGPUs)+", nodeSelector: {matchLabels: {driver: v}}")
			s := w.server()
			s.after(s.PortDown(spareNIC))
			w.expect("+label driver=v")
			s.after(s.Unbind(gpuAt(0)))
			w.expect("-label driver, " + closes)
			w.restart()
			s.after(s.Restore(spareNIC))
			w.expectChanges()
			s.after(s.Restore(gpuAt(0)))
			w.expect("+label driver=v, " + opens)
		},
		"when the label goes with a link's rate": func(w *world) {
			w.labelRule("r", `when: '`+eightPorts+`', labels: [{key: fast, value: v}]`)
			w.gate("g", checks(eightPorts)+", nodeSelector: {matchLabels: {fast: v}}")
			s := w.server()
			w.expect("+label fast=v")
			s.after(s.SlowPort(nicAt(0), 100))
			w.expect("-label fast, " + closes)
		},
		"when the label goes before the checks have had a result": func(w *world) {
			w.labelRule("r", `when: 'gpus.all(g, g.driver != "")', labels: [{key: driver, value: v}]`)
			w.gate("g", checks(eightPorts)+", nodeSelector: {matchLabels: {driver: v}}")
			s := w.server()
			s.after(s.UnreadablePorts(nicAt(0)))
			w.expect("+label driver=v")
			s.after(s.Unbind(gpuAt(0)))
			w.expect("-label driver")
			s.after(s.PortDown(nicAt(1)))
			w.expect(closes)
		},
		"when the port that failed the check goes with its driver": func(w *world) {
			w.gate("g", checks(`nics.all(n, n.nic.rdmaPorts.all(p, p.active))`))
			s := w.server()
			s.after(s.PortDown(nicAt(0)))
			w.expect(closes)
			s.after(s.Unbind(nicAt(0)))
			w.expect()
			w.expectVerdict("g", Converged, "", "hardware has been lost")
		},
		"but a port that a RoCE bond takes over is not lost": func(w *world) {
			w.gate("g", checks(`nics.all(n, n.nic.rdmaPorts.all(p, p.active))`))
			second := nic(1)
			second.PciAddress, second.GetNic().Interfaces = "0000:01:00.1", []*pb.Interface{{Name: "eth1"}}
			second.GetNic().RdmaPorts = []*pb.RdmaPort{{Active: new(false)}}
			w.report(second)
			w.expect(closes)
			second.GetNic().RdmaPorts, second.GetNic().Interfaces[0].Bond = nil, "bond0"
			w.report(second)
			w.expect(opens)
		},
	})
}
