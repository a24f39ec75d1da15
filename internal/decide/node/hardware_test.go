package node

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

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
