package node

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const countActivePorts = `labels: [{key: ports, valueExpression: 'string(size(nics.map(n, n.nic.rdmaPorts).flatten().filter(p, p.active && p.linkLayer == "InfiniBand")))'}]`

func TestWhatIsUnknownIsOneDevice(t *testing.T) {
	for name, failure := range map[string]func(sysfs) error{
		"a GPU dies":       func(s sysfs) error { return s.FallOffBus(gpuAt(0)) },
		"a port goes down": func(s sysfs) error { return s.PortDown(nicAt(3)) },
	} {
		for _, seenBefore := range []bool{true, false} {
			t.Run(fmt.Sprint("a spare NIC cannot be read, and ", name, seenBefore), func(t *testing.T) {
				w := newWorld(t)
				w.gate("g", checks(eightPorts+" && "+eightGPUs))
				s := w.server()
				if seenBefore {
					w.expectChanges()
				}
				s.after(s.UnreadablePorts(spareNIC))
				w.expectChanges()
				w.expectVerdict("g", Converged, "", "open")
				s.after(failure(s))
				w.expectChanges(closes)
				require.NotContains(t, w.verdict("g").Message, spareNIC)
			})
		}
	}
	scenarios(t, map[string]func(*world){
		"what depends on it stays, and all else goes on": func(w *world) {
			w.labelRule("ports", countActivePorts)
			w.labelRule("gpus", countGPUs)
			w.pool("p", `select: 'device.nic.rdmaPorts.exists(p, p.active && p.linkLayer == "InfiniBand")', resourceName: example.com/nics`)
			w.gate("g", checks(eightPorts))
			s := w.server()
			w.expect("+label gpus=8, +label ports=8, +resource example.com/nics=8")
			s.after(s.UnreadablePorts(nicAt(1)), s.Remove(gpuAt(7)))
			w.expect("+label gpus=7")
			for _, rule := range []string{"ports", "p", "g"} {
				w.expectVerdict(rule, Unknown, "", "the probe cannot read "+nicAt(1))
			}
			s.after(s.PortDown(nicAt(2)))
			w.expectChanges(closes)
		},
		"it opens no gate that waits for it": func(w *world) {
			w.gate("g", checks(`nics.all(n, n.nic.rdmaPorts.all(p, p.active))`))
			s := w.server()
			s.after(s.PortDown(nicAt(1)))
			w.expect(closes)
			s.after(s.UnreadablePorts(nicAt(1)))
			w.expectChanges()
			s.after(s.Restore(nicAt(1)))
			w.expect(opens)
		},
		"a GPU whose ids cannot be read is not missing": func(w *world) {
			w.labelRule("gpus", countGPUs)
			w.gate("g", checks(noneLost, eightGPUs))
			s := w.server()
			w.expect("+label gpus=8")
			s.after(s.unreadableIDs(gpuAt(1)))
			w.expect()
			require.Empty(w.t, w.last.Hardware.Missing())
			s.after(s.Remove(gpuAt(2)))
			w.expect("+label gpus=7, " + closes)
		},
		"a GPU whose driver has never been read does not hide that another has lost its own": func(w *world) {
			w.gate("g", checks(`size(gpus.filter(g, g.driver == "nvidia")) >= 3`))
			unreadable, unbound := gpu(1), gpu(2)
			unreadable.Driver, unreadable.Unknown, unbound.Driver = "", []string{"driver"}, ""
			w.report(unreadable, gpu(2), gpu(3))
			w.expectChanges()
			w.expectVerdict("g", Unknown, "", "the probe cannot read 0000:01:00.0")
			w.report(unreadable, unbound, gpu(3))
			w.expect(closes)
		},
		"a port that has never been read is not taken to be down, though a spare one is": func(w *world) {
			w.gate("g", checks(eightPorts))
			s := w.server(sysfstest.Device{
				Address: "0000:0b:00.0", VendorID: "15b3", DeviceID: "1021", ClassID: "0207", Driver: "mlx5_core",
				RDMAPorts: []sysfstest.RDMAPort{{Device: "mlx5_20", Port: 1, RateGbps: 400, LinkLayer: "InfiniBand"}},
			})
			s.after(s.PortDown("0000:0b:00.0"), s.UnreadablePorts(nicAt(0)))
			w.expectChanges()
			w.expectVerdict("g", Unknown, "", "the probe cannot read "+nicAt(0))
		},
		"a function that has never been read may be a GPU": func(w *world) {
			w.labelRule("gpus", countGPUs)
			w.labelRule("any", `when: 'size(gpus) > 0', labels: [{key: any, value: v}]`)
			s := w.server()
			s.after(s.unreadableIDs(gpuAt(1)))
			w.expect("+label any=v")
			w.expectVerdict("gpus", Unknown, "", gpuAt(1))
		},
		"virtual functions that are still appearing freeze only what counts them": func(w *world) {
			w.pool("vfs", `select: device.physfn != "", resourceName: example.com/vfs`)
			w.pool("pfs", `select: has(device.nic) && device.physfn == "", resourceName: example.com/pfs`)
			s := w.machine(sysfstest.SRIOVHost())
			s.after(s.Remove("0000:3b:01.3"))
			w.expect("+resource example.com/pfs=2")
			s.after(s.Restore("0000:3b:01.3"))
			w.expectChanges("+resource example.com/vfs=8")
		},
	})
}

func TestAnAdapterThatAPodHoldsIsNotLost(t *testing.T) {
	start := func(w *world, check string) sysfs {
		w.gate("g", checks(eightGPUs, check))
		s := w.server()
		s.after(s.SetExclusiveRDMA(true))
		w.expectChanges()
		return s
	}
	scenarios(t, map[string]func(*world){
		"through a restart, while other faults still count": func(w *world) {
			w.labelRule("ports", countActivePorts)
			w.labelRule("named", `when: 'nics.exists(n, n.nic.interfaces.exists(i, i.name == "ib0"))', labels: [{key: named, value: v}]`)
			w.gate("g", checks(eightGPUs, eightPorts))
			s := w.server()
			s.after(s.SetExclusiveRDMA(true))
			w.expect("+label named=v, +label ports=8")
			w.restart()
			for _, rule := range w.rules {
				rule.Edited = false
			}
			s.after(s.MoveAllToPod(nicAt(0)))
			w.expect()
			s.after(s.PortDown(nicAt(1)))
			w.expect(closes)
			w.expectVerdict("g", Converged, "", "check b failed ("+nicAt(1)+" (mlx5_1 port 1) is DOWN, not active)")
			s.after(s.Restore(nicAt(1)))
			w.expect(opens)
		},
		"nor is a label lost when another NIC cannot be read, though its rule is new": func(w *world) {
			w.labelRule("r", `when: '`+eightPorts+`', labels: [{key: fast, value: v}]`)
			s := w.server()
			s.after(s.SetExclusiveRDMA(true))
			w.expect("+label fast=v")
			w.restart()
			s.after(s.UnreadablePorts(nicAt(0)), s.MoveAllToPod(nicAt(1)))
			w.expectChanges()
			w.expectVerdict("r", Unknown, "", "the probe cannot read "+nicAt(0))
			s.after(s.PortDown(nicAt(2)))
			w.expectChanges("-label fast")
		},
		"nor is one that was never seen taken to be like an uncabled spare": func(w *world) {
			w.gate("g", checks(`nics.all(n, n.pciAddress in ["`+nicAt(7)+`", "`+spareNIC+`"] || n.nic.rdmaPorts.all(p, p.active))`))
			s := w.server()
			s.after(s.SetExclusiveRDMA(true), s.PortDown(nicAt(7)), s.UnreadablePorts(nicAt(6)))
			for i := range 6 {
				s.after(s.MoveAllToPod(nicAt(i)))
			}
			w.expectChanges()
			w.expectVerdict("g", Unknown, "", "the probe cannot read "+nicAt(6))
		},
		"if it is held before it is first seen": func(w *world) {
			w.gate("g", checks(eightPorts))
			s := w.server()
			s.after(s.SetExclusiveRDMA(true))
			for i := range 8 {
				s.after(s.MoveAllToPod(nicAt(i)))
			}
			w.expectChanges()
			w.expectVerdict("g", Unknown, "", "a pod or a userspace driver holds")
		},
		"nor one under vfio-pci": func(w *world) {
			s := start(w, eightPorts)
			s.after(s.Bind(nicAt(0), "vfio-pci"))
			w.expect()
		},
		"but one that was always under vfio-pci stands in for no other": func(w *world) {
			w.gate("g", checks(eightPorts))
			s := w.server(sysfstest.Device{Address: "0000:0d:00.0", VendorID: "15b3", DeviceID: "1021", ClassID: "0207", Driver: "vfio-pci"})
			w.expectChanges()
			s.after(s.PortDown(nicAt(1)))
			w.expect(closes)
		},
		"but in shared mode it is a fault": func(w *world) {
			s := start(w, eightPorts)
			s.after(s.SetExclusiveRDMA(false), s.MoveAllToPod(nicAt(0)))
			w.expect(closes)
		},
		"nor does a pod mend one that failed after the gate had closed": func(w *world) {
			s := start(w, eightPorts)
			s.after(s.PortDown(nicAt(0)))
			w.expect(closes)
			s.after(s.PortDown(nicAt(1)))
			w.expect("record")
			s.after(s.Restore(nicAt(1)))
			w.expect()
			s.after(s.PortDown(nicAt(1)))
			w.expect()
			s.after(s.MoveAllToPod(nicAt(1)), s.Restore(nicAt(0)))
			w.expect()
			s.after(s.Restore(nicAt(1)))
			w.expect(opens)
		},
		"and a pod that takes the failed one does not mend it": func(w *world) {
			for _, check := range []string{eightPorts, `nics.all(n, n.nic.rdmaPorts.all(p, p.active))`} {
				s := start(w, check)
				s.after(s.PortDown(nicAt(0)))
				w.expect(closes)
				s.after(s.MoveAllToPod(nicAt(0)))
				w.expect()
				w.expectVerdict("g", Converged, "", "hardware has been lost")
				s.after(s.Restore(nicAt(0)))
				w.expect(opens)
			}
		},
	})
}
