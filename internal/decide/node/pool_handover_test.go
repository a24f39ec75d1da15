package node

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	bothKeys    = `resourceName: example.com/nics, annotation: example.com/nics`
	onAddresses = `select: "device.nic.interfaces.exists(i, size(i.addresses) > 0)", `
	reshaped    = onAddresses + bothKeys + `, annotationExpression: 'device.nic.interfaces[0].mac'`
	fallsToOne  = "+annotation example.com/nics, +resource example.com/nics=1"
)

// onHost is a NIC with its own driver and one interface.
func onHost(bus int) *pb.Device {
	device := under("mlx5_core", bus)
	device.GetNic().Interfaces = []*pb.Interface{{Name: fmt.Sprint("eth", bus), Mac: fmt.Sprint("mac-", bus), Addresses: []string{"192.0.2.7/24"}}}
	return device
}

// under is a NIC with no interface.
func under(driver string, bus int) *pb.Device {
	device := nic(bus)
	device.Driver = driver
	return device
}

// handOver publishes two NICs in the reshaped pool and binds the first to vfio-pci, which must change nothing.
func (w *world) handOver() {
	w.t.Helper()
	w.pool("p", reshaped)
	w.report(onHost(1), onHost(2))
	w.expect(published)
	w.report(under("vfio-pci", 1), onHost(2))
	w.expect()
}

func TestAHandedOverNICStaysPublished(t *testing.T) {
	for name, spec := range map[string]string{
		"plain":           onAddresses + bothKeys,
		"reshaped":        reshaped,
		"no annotation":   onAddresses + `resourceName: example.com/nics`,
		"no resource":     onAddresses + `annotation: example.com/nics`,
		"chosen by model": `select: device.vendorId == "15b3", ` + bothKeys,
		"chosen by index": `select: 'device.nic.interfaces[0].name.startsWith("eth")', ` + bothKeys,
	} {
		for _, driver := range []string{"vfio-pci", "uio_pci_generic", "igb_uio", "mlx5_core"} {
			t.Run(name+"/"+driver, func(t *testing.T) {
				w := newWorld(t)
				w.pool("p", spec)
				w.report(onHost(1), onHost(2), onHost(3))
				w.apply(w.decide().Action().GetSteps()[0])
				w.restart()
				w.report(onHost(1), under(driver, 2), onHost(3))
				w.expect()
				w.wait(time.Hour)
				w.expect()
				w.expectVerdict("p", Converged, "", "devices chosen: 3; handed over: 0000:02:00.0")

				w.pool("p", spec+", dryRun: true")
				w.expect()
				w.expectVerdict("p", Converged, "", "devices chosen: 3")
			})
		}
	}
}

func TestWhatEndsAHandover(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"the NIC leaves the bus, and is not taken back on its word": func(w *world) {
			w.handOver()
			w.report(onHost(2))
			w.expect(fallsToOne)
			w.expectListed(`["mac-2"]`)
			w.report(under("vfio-pci", 1), onHost(2))
			w.expect()
		},
		"it stops responding": func(w *world) {
			w.handOver()
			dead := under("vfio-pci", 1)
			dead.Responding = new(false)
			w.report(dead, onHost(2))
			w.expect(fallsToOne)
		},
		"another model takes its address": func(w *world) {
			w.handOver()
			other := under("vfio-pci", 1)
			other.DeviceId = "101d"
			w.report(other, onHost(2))
			w.expect(fallsToOne)
		},
		"it returns with a new MAC, and later with no address": func(w *world) {
			w.handOver()
			back := onHost(1)
			back.GetNic().Interfaces[0].Mac = "new"
			w.report(back, onHost(2))
			w.expect("+annotation example.com/nics")
			w.expectListed(`["new","mac-2"]`)
			back.GetNic().Interfaces[0].Addresses = nil
			w.report(back, onHost(2))
			w.expect(fallsToOne)
		},
		"it has no driver for longer than rebinding takes": func(w *world) {
			w.handOver()
			for range 2 {
				w.report(under("", 1), onHost(2))
				w.expect()
				require.Equal(w.t, w.now.Add(rebindWait), w.last.WakeAt)
				w.wait(rebindWait - time.Second)
				w.expect()
				w.report(under("igb_uio", 1), onHost(2))
				w.expect()
			}
			w.report(under("", 1), onHost(2))
			w.expect()
			w.wait(rebindWait)
			w.expect(fallsToOne)
		},
		"a preview does not wait for a driver": func(w *world) {
			w.handOver()
			w.report(under("", 1), onHost(2))
			w.facts.SkipWaits = true
			w.expect(fallsToOne)
		},
		"an edit of select rules it out by what can still be seen": func(w *world) {
			w.handOver()
			w.pool("p", `select: 'device.nic.interfaces.exists(i, i.name.startsWith("eth"))', `+bothKeys)
			w.expect("+annotation example.com/nics")
			w.expectListed(`["mac-1",{"pciAddress":"0000:02:00.0","interface":"eth2","mac":"mac-2","addresses":["192.0.2.7/24"]}]`)
			w.pool("p", `select: 'size(device.nic.interfaces) > 0 && device.pciAddress != "0000:01:00.0"', `+bothKeys)
			w.expect(fallsToOne)
		},
	})
}

func TestWhatAHandoverOutlasts(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"changes to the other NICs": func(w *world) {
			w.handOver()
			w.report(onHost(0), under("vfio-pci", 1), onHost(3), under("vfio-pci", 4))
			w.expect("+annotation example.com/nics, +resource example.com/nics=3")
			w.expectListed(`["mac-0","mac-1","mac-3"]`)
		},
		"a spare NIC, and a lower count": func(w *world) {
			w.pool("p", reshaped+", count: 2")
			w.report(onHost(1), onHost(2), onHost(3))
			w.expect(published)
			w.report(onHost(1), under("vfio-pci", 2), onHost(3))
			w.expect()
			w.pool("p", reshaped+", count: 1")
			w.expect(fallsToOne)
			w.expectListed(`["mac-2"]`)
		},
		"a reboot, and a Node restored from a backup": func(w *world) {
			w.handOver()
			w.node.System.BootId = "boot-2"
			w.reportInventory(&pb.Inventory{Complete: true, BootId: "boot-2", Devices: []*pb.Device{under("vfio-pci", 1), onHost(2)}})
			w.expect()
			w.node.Uid, w.node.Resources = "another", map[string]string{}
			w.expect("+resource example.com/nics=2")
		},
		"a period in which the pool does not compile": func(w *world) {
			w.handOver()
			w.pool("p", `select: typo, `+bothKeys)
			w.expect()
			w.pool("p", reshaped)
			w.expect()
		},
		"renaming the pool, and then its annotation": func(w *world) {
			w.handOver()
			w.pool("renamed", reshaped)
			w.expect()
			w.expectVerdict("renamed", Converged, "", "devices chosen: 2")
			delete(w.rules, "p")
			w.restart()
			w.expect("record")
			w.report(under("vfio-pci", 1), onHost(2))
			w.expect()
			w.pool("renamed", onAddresses+`resourceName: example.com/nics, annotation: other, annotationExpression: 'device.nic.interfaces[0].mac'`)
			w.expect("-annotation example.com/nics, +annotation other")
			require.JSONEq(w.t, `["mac-1","mac-2"]`, w.node.GetAnnotations()["other"])
		},
		"someone editing or removing the annotation": func(w *world) {
			w.handOver()
			w.node.Annotations["example.com/nics"] = `["theirs","mac-2"]`
			w.decide()
			w.expect("+annotation example.com/nics")
			delete(w.node.GetAnnotations(), "example.com/nics")
			w.expect("+annotation example.com/nics")
			w.expectListed(`["mac-1","mac-2"]`)
		},
		"an edit that no planner saw, which is never adopted": func(w *world) {
			w.handOver()
			w.restart()
			w.node.Annotations["example.com/nics"] = `["theirs","mac-2"]`
			w.report(under("vfio-pci", 1), onHost(2))
			w.expect()
			w.expectVerdict("p", Failed, ReasonExpressionFailed, "no earlier entry for the NICs that were handed over")
			w.pool("p", onAddresses+bothKeys)
			w.expect("+annotation example.com/nics")
			w.expectListed(`[{"pciAddress":"0000:01:00.0"},{"pciAddress":"0000:02:00.0","interface":"eth2","mac":"mac-2","addresses":["192.0.2.7/24"]}]`)
		},
	})
}

func TestWhatCountsAsAHandover(t *testing.T) {
	withInterfaces := func(macs ...string) *pb.Device {
		device := under("mlx4_core", 1)
		for _, mac := range macs {
			device.GetNic().Interfaces = append(device.GetNic().Interfaces, &pb.Interface{Name: mac, Mac: mac})
		}
		return device
	}
	scenarios(t, map[string]func(*world){
		"one port of a dual-port function moving into a pod does": func(w *world) {
			w.pool("p", `select: 'device.nic.interfaces.exists(i, i.name == "a")', `+bothKeys)
			w.report(withInterfaces("a", "b"))
			w.expect(fallsToOne)
			w.report(withInterfaces("b"))
			w.expect()
		},
		"an IPoIB child interface going away does not": func(w *world) {
			const gid = ":fe:80:00:00:00:00:00:00:02:00:02:00:00:00:00:01"
			w.pool("p", `select: has(device.nic), `+bothKeys)
			w.report(withInterfaces("00:00:10:49"+gid, "00:00:10:4a"+gid))
			w.expect(fallsToOne)
			w.report(withInterfaces("00:00:10:49" + gid))
			w.expect()
			require.Equal(w.t, "devices chosen: 1", w.verdict("p").Message)
		},
		"an adapter with no interface going to vfio-pci does, and its port going down does not": func(w *world) {
			adapter := func(bus int, active bool) *pb.Device {
				device := under("efa", bus)
				device.GetNic().RdmaPorts = []*pb.RdmaPort{{Active: &active}}
				return device
			}
			w.pool("p", `select: 'device.nic.rdmaPorts.exists(p, p.active)', `+bothKeys)
			w.report(adapter(1, true), adapter(2, true))
			w.expect(published)
			w.report(under("vfio-pci", 1), adapter(2, false))
			w.expect(fallsToOne)
			w.expectListed(`[{"pciAddress":"0000:01:00.0"}]`)
		},
		"a NIC that was published under vfio-pci was never handed over": func(w *world) {
			w.pool("p", `select: has(device.nic), `+bothKeys)
			w.report(under("vfio-pci", 1), onHost(2))
			w.expect(published)
			w.pool("p", onAddresses+bothKeys)
			w.expect(fallsToOne)
		},
	})
}

func TestAPoolThatRelease020PublishedDoesNotMove(t *testing.T) {
	const (
		stored = `{"v":1,"node":"uid","rules":{"DevicePool/p":{"keys":["annotation:example.com/nics","resource:example.com/nics"],` +
			`"devices":["0000:01:00.0","0000:02:00.0"]}}}`
		second = `{"pciAddress":"0000:02:00.0","interface":"eth2","mac":"mac-2","addresses":["192.0.2.7/24"]}`
		plain  = `[{"pciAddress":"0000:01:00.0","interface":"eth1","mac":"mac-1","addresses":["192.0.2.7/24"]},` + second + `]`
		anyNIC = `select: has(device.nic), ` + bothKeys
	)
	for name, test := range map[string]struct {
		spec, list string
		first      *pb.Device
		handedOver string
	}{
		"on the host":                       {reshaped, `["mac-1","mac-2"]`, onHost(1), ""},
		"under vfio-pci from the start":     {anyNIC, `[{"pciAddress":"0000:01:00.0"},` + second + `]`, under("vfio-pci", 1), ""},
		"handed over during the upgrade":    {reshaped, `["mac-1","mac-2"]`, under("vfio-pci", 1), "; handed over: 0000:01:00.0"},
		"handed over, and matching even so": {anyNIC, plain, under("mlx5_core", 1), "; handed over: 0000:01:00.0"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node.Annotations[ownership.RecordAnnotation], w.node.Annotations["example.com/nics"], w.node.Resources["example.com/nics"] = stored, test.list, "2"
			w.pool("p", test.spec)
			w.report(test.first, onHost(2))
			w.expect("record")
			require.Equal(t, "devices chosen: 2"+test.handedOver, w.verdict("p").Message)
		})
	}
}
