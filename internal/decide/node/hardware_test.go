package node

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/ownership"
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

func TestWhatIsMissing(t *testing.T) {
	ethernet := func(address, vendor, product string, bridges ...string) sysfstest.Device {
		return sysfstest.Device{Address: address, VendorID: vendor, DeviceID: product, ClassID: "0200", Driver: "d", Bridges: bridges}
	}
	infiniBandVF := ethernet("0101:00:00.0", "15b3", "101e")
	infiniBandVF.ClassID = "0207"
	for name, test := range map[string]struct {
		device  sysfstest.Device
		missing bool
	}{
		"a plain Ethernet NIC":               {ethernet("0000:0d:00.0", "8086", "1521"), true},
		"an EFA":                             {ethernet("0000:0d:00.0", "1d0f", "efa1"), true},
		"a cloud's InfiniBand function":      {infiniBandVF, true},
		"a cloud's RoCE function by a GPU":   {ethernet("0000:0d:00.0", "15b3", "101e", "0000:0a:00.0", "0000:0b:00.0", "0000:0b:01.0"), true},
		"an ENA":                             {ethernet("0000:0d:00.0", "1d0f", "ec20"), false},
		"Azure's accelerated NIC":            {ethernet("a1b2:00:02.0", "15b3", "101a"), false},
		"Azure's accelerated NIC of its own": {ethernet("a1b2:00:02.0", "1414", "00ba"), false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.gate("g", checks(noneLost, eightGPUs))
			s := w.server(test.device)
			s.after(s.Unbind(gpuAt(0)))
			w.expect(closes)
			s.after(s.Remove(test.device.Address), s.Restore(gpuAt(0)))
			if test.missing {
				w.expectChanges()
			} else {
				w.expect(opens)
			}
		})
	}
	scenarios(t, map[string]func(*world){
		"a device that the probe no longer counts is not": func(w *world) {
			w.gate("g", checks(noneLost))
			w.report(gpu(1), gpu(2))
			w.expect("record")
			w.reportInventory(&pb.Inventory{Complete: true, Devices: []*pb.Device{gpu(1)}, Pci: []*pb.PciFunction{
				{PciAddress: "0000:02:00.0", VendorId: "10de", DeviceId: "2330", PciClass: "0302"},
			}})
			w.expect("record")
		},
		"nor one whose address has changed": func(w *world) {
			w.gate("g", checks(noneLost))
			w.report(gpu(1), gpu(2))
			w.expect("record")
			w.report(gpu(2), gpu(3))
			w.expect("record")
			w.report(gpu(2), nic(3))
			w.expect(closes)
		},
		"one that becomes readable does not stand in for it": func(w *world) {
			w.gate("g", checks(noneLost))
			s := w.server()
			s.after(s.unreadableIDs(nicAt(7)))
			w.expect("record")
			s.after(s.Remove(nicAt(0)))
			w.expect(closes)
			s.after(s.Restore(nicAt(7)))
			w.expect("record")
		},
		"a dead GPU still is while it sleeps, until it answers or the machine reboots": func(w *world) {
			w.gate("g", checks(eightGPUs))
			s := w.server()
			for _, mend := range []func(){func() { s.after(s.Restore(gpuAt(0))) }, func() { w.node.System.BootId = "boot-2" }} {
				s.after(s.FallOffBus(gpuAt(0)))
				w.expect(closes)
				w.restart()
				s.after(s.Sleep(gpuAt(0)))
				w.expect()
				require.Len(w.t, w.last.Hardware.Missing(), 1)
				mend()
				w.expect(opens)
			}
		},
		"an ordinary server that gets no key gets no record, unless a rule reads its losses": func(w *world) {
			w.labelRule("gpus", countGPUs)
			w.report(nic(1))
			w.expect()
			w.labelRule("lost", `when: size(missing) > 0, labels: [{key: lost, value: v}]`)
			w.expect("record")
			w.report()
			w.expect("+label lost=v")
		},
		"links that come up cause a write only under a gate": func(w *world) {
			w.labelRule("gpus", countGPUs)
			s := w.server()
			s.after(s.PortDown(nicAt(0)))
			w.expect("+label gpus=8")
			s.after(s.Restore(nicAt(0)))
			w.expect()
			w.gate("g", checks(noneLost))
			w.expect("record")
		},
	})
}

func TestABaselineBelongsToTheMachine(t *testing.T) {
	const uuid = "01020304-0506-0708-090a-0b0c0d0e0f10"
	for name, test := range map[string]struct {
		change     func(*world)
		stayClosed bool
	}{
		"the Node is restored":  {func(w *world) { w.node.Uid = "restored" }, true},
		"and has no status yet": {func(w *world) { w.node.Uid, w.node.System = "restored", nil }, true},
		"the UUID is byte-swapped": {func(w *world) {
			w.node.System.SystemUuid, w.node.System.MachineId = "04030201-0605-0807-090a-0b0c0d0e0f10", "new"
		}, true},
		"the mainboard is swapped":               {func(w *world) { w.node.System.SystemUuid = "new" }, true},
		"another machine takes the Node":         {func(w *world) { w.node.System.SystemUuid, w.node.System.MachineId = "new", "new" }, false},
		"whose provider id cannot change":        {func(w *world) { w.node.System.SystemUuid, w.node.System.MachineId = "new", "" }, false},
		"another instance of an image registers": {func(w *world) { w.node.System.SystemUuid, w.node.ProviderId = "new", "aws:///i-2" }, false},
		"with the same image":                    {func(w *world) { w.node.System.SystemUuid, w.facts.SharesMachineID = "new", true }, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node.System.SystemUuid, w.node.System.MachineId = uuid, "disk"
			w.node.ProviderId = "aws:///i-1"
			w.labelRule("r", countGPUs)
			w.gate("g", wholeOnLabel)
			w.report(gpu(1), gpu(2))
			w.expect("+label gpus=2")
			w.report(gpu(1))
			w.expect("+label gpus=1, " + closes)
			if test.change(w); test.stayClosed {
				w.expectChanges()
			} else {
				w.expect(opens)
			}
		})
	}
}

func TestAVersion1RecordMovesNothing(t *testing.T) {
	const closed = `"keys":["taint:example.com/gate:NoSchedule"],"gate":{"uid":"%s","passed":true,"closed":{"since":"2030-01-01T00:00:00Z","tripped":true,`
	store := func(w *world, baseline, gate string) {
		if gate != "" {
			w.taint()
			gate = `"ReadinessRule/g":{` + fmt.Sprintf(closed, w.rules["g"].UID) + gate + `}}`
		}
		w.node.Annotations[ownership.RecordAnnotation] = `{"v":1,"node":"uid","baseline":{` + baseline + `},"rules":{` + gate + `}}`
	}
	scenarios(t, map[string]func(*world){
		"a device that was missing still is": func(w *world) {
			w.gate("g", checks(noneLost))
			store(w, `"10de:2330":9`, `"reason":"r"}`)
			w.server()
			w.expect("record")
			w.expectVerdict("g", Converged, "", "a device (10de:2330) has vanished")
		},
		"QuickAssist engines and a cloud's NIC that it counted are not": func(w *world) {
			w.gate("g", checks(noneLost))
			store(w, `"10de:2330":8,"8086:37c8":1,"15b3:101a":1`, "")
			w.server(sysfstest.Device{Address: "0000:0d:00.0", VendorID: "8086", DeviceID: "37c8", ClassID: "0b40"})
			w.expect("record")
		},
		"a node stays in the gate whose label went with a driver": func(w *world) {
			w.labelRule("r", `when: 'gpus.all(g, g.driver != "")', labels: [{key: driver, value: v}]`)
			w.gate("g", checks(eightGPUs)+", nodeSelector: {matchLabels: {driver: v}}")
			store(w, `"10de:2330":8`, `"reason":"r"},"basis":{"labels":{"driver":"v"},"health":80}`)
			s := w.server()
			s.after(s.Unbind(gpuAt(0)))
			w.expect("record")
			s.after(s.Restore(gpuAt(0)))
			w.expect("+label driver=v, " + opens)
		},
		"a gate whose failed GPU has vanished stays closed": func(w *world) {
			w.gate("g", allAlive)
			store(w, "", `"reason":"r","presence":{"listed":{"10de:2330":9},"responding":{"10de:2330":8}}}`)
			w.server()
			w.expect("record")
			w.expectVerdict("g", Converged, "", "hardware has been lost")
		},
		"a dead GPU that now sleeps is still dead": func(w *world) {
			w.gate("g", checks(eightGPUs))
			store(w, `"10de:2330":8`, `"reason":"check a failed (`+gpuAt(0)+` is not responding)","presence":{"listed":{"10de:2330":8},"responding":{"10de:2330":7}}}`)
			s := w.server()
			s.after(s.Sleep(gpuAt(0)))
			w.expect("record")
		},
	})
}
