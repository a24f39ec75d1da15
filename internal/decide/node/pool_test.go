package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

const (
	twoNICs   = `select: has(device.nic), count: 2, resourceName: example.com/nics, annotation: example.com/nics`
	published = "+annotation example.com/nics, +resource example.com/nics=2"
)

func (w *world) expectListed(json string) {
	w.t.Helper()
	require.JSONEq(w.t, json, w.node.GetAnnotations()["example.com/nics"])
}

func cabled(bus int) *pb.Device {
	device := nic(bus)
	device.GetNic().Interfaces = []*pb.Interface{{Name: `ib"0`, Mac: "aa:bb", Addresses: []string{"192.0.2.7/24"}}}
	return device
}

func TestPools(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"the annotation gives what is known of each device": func(w *world) {
			w.pool("p", twoNICs)
			w.report(gpu(1), nic(2), cabled(3))
			w.expect(published)
			w.expectListed(`[{"pciAddress":"0000:02:00.0"},{"pciAddress":"0000:03:00.0","interface":"ib\"0","mac":"aa:bb","addresses":["192.0.2.7/24"]}]`)
		},
		"an expression reshapes each entry": func(w *world) {
			w.pool("p", twoNICs+`, annotationExpression: '{"mac": device.nic.interfaces[0].mac, "n": size(nics)}'`)
			w.report(cabled(2), cabled(3))
			w.expect(published)
			w.expectListed(`[{"mac":"aa:bb","n":2},{"mac":"aa:bb","n":2}]`)
		},
		"published devices stay chosen, even through a rename": func(w *world) {
			w.pool("p", twoNICs)
			w.report(nic(5), nic(6))
			w.expect(published)
			w.report(nic(1), nic(2), nic(5), nic(6))
			w.expect()
			w.pool("renamed", twoNICs)
			w.expect()
			delete(w.rules, "p")
			w.expect("record")
			w.report(nic(1), nic(2), nic(6))
			w.expect("+annotation example.com/nics")
			w.expectListed(`[{"pciAddress":"0000:01:00.0"},{"pciAddress":"0000:06:00.0"}]`)
		},
		"a shortfall publishes what exists": func(w *world) {
			w.pool("p", twoNICs)
			w.report(nic(1))
			w.expect("+annotation example.com/nics, +resource example.com/nics=1")
			w.expectVerdict("p", Failed, ReasonShortfall, "found 1 of 2 devices")
			w.report()
			w.expect("-annotation example.com/nics, -resource example.com/nics")
		},
		"the primary NIC is left out unless asked for": func(w *world) {
			primary := nic(1)
			primary.GetNic().Primary = true
			w.report(primary, nic(2))
			w.pool("p", `select: has(device.nic), resourceName: example.com/nics`)
			w.expect("+resource example.com/nics=1")
			w.pool("p", `select: has(device.nic), resourceName: example.com/nics, includePrimary: true`)
			w.expect("+resource example.com/nics=2")
		},
		"a pool selects on labels from the same pass": func(w *world) {
			w.pool("p", twoNICs+`, nodeSelector: {matchLabels: {gpus: "1"}}`)
			w.labelRule("r", countGPUs)
			w.report(gpu(1), nic(2), nic(3))
			w.expect("+label gpus=1, " + published)
			w.restart()
			delete(w.node.GetLabels(), "gpus")
			w.expect()
		},
		"a zeroed resource is repaired, and so is a Node restored with only its annotations": func(w *world) {
			w.pool("p", twoNICs)
			w.report(nic(1), nic(2))
			w.expect(published)
			w.node.Resources["example.com/nics"] = "0"
			w.expect("+resource example.com/nics=2")
			w.node.Uid, w.node.Resources = "another", map[string]string{}
			w.expect("+resource example.com/nics=2")
		},
		"someone else's resource gets no annotation either": func(w *world) {
			w.node.Resources["example.com/nics"] = "2"
			w.pool("p", twoNICs)
			w.report(nic(1), nic(2))
			w.expect()
			w.expectVerdict("p", Failed, ReasonConflict, "resource example.com/nics was set by someone else")
		},
		"a device plugin that arrives later keeps the resource, takeOver or not": func(w *world) {
			w.pool("p", twoNICs+", takeOver: true")
			w.report(nic(1), nic(2))
			w.expect(published)
			w.node.Resources["example.com/nics"], w.node.PluginResources = "64", []string{"example.com/nics"}
			w.expect("-annotation example.com/nics")
			w.expectVerdict("p", Failed, ReasonConflict, "belongs to a device plugin")
		},
		"a writer that keeps zeroing the resource is not fought": func(w *world) {
			w.pool("p", twoNICs)
			w.report(nic(1), nic(2))
			w.expect(published)
			for range maxRepairs {
				w.node.Resources["example.com/nics"] = "0"
				w.expect("+resource example.com/nics=2")
			}
			w.node.Resources["example.com/nics"] = "0"
			w.expect()
			w.expectVerdict("p", Failed, ReasonConflict, "keeps changing")
			w.wait(repairWindow)
			w.expect("+resource example.com/nics=2")
		},
	})
}

func TestPatchesCloseThenPublishThenOpen(t *testing.T) {
	w := newWorld(t)
	w.pool("p", twoNICs)
	w.gate("g", `checks: [{name: nics, expression: size(nics) == 2}], enforcementMode: continuous`)
	w.join()
	w.taint()
	w.report(nic(1), nic(2))

	steps := w.decide().Action().GetSteps()
	require.Equal(t, published, w.apply(steps[0]))
	require.NotContains(t, NewNode(w.node, nil).Record.Rules, "ReadinessRule/g", "the marker must wait for the taint's patch")
	w.expect("-" + gateTaint)

	w.report(nic(1))
	steps = w.decide().Action().GetSteps()
	require.Equal(t, "+"+gateTaint, w.apply(steps[0]))
	require.Len(t, NewNode(w.node, nil).Record.Rules["DevicePool/p"].Devices, 2, "the pool's entry must wait for its patch")
	w.expect("+annotation example.com/nics, +resource example.com/nics=1")

	w.report(nic(1), nic(2))
	steps = w.decide().Action().GetSteps()
	require.Equal(t, published, w.apply(steps[0]))
	delete(w.rules, "g")
	w.expect("-" + gateTaint)
}
