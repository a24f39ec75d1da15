package node

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestAReasonNamesTheDeviceThatFailedAndNoOther(t *testing.T) {
	const (
		spareIB = "0000:0d:00.0"
		efas    = `size(nics.filter(n, n.vendorId == "1d0f" && n.deviceId.startsWith("efa") && n.driver == "efa")) >= 2`
	)
	down := func(s sysfs) error { return s.PortDown(nicAt(2)) }
	slow := func(s sysfs) error { return s.SlowPort(nicAt(2), 100) }
	unbound := func(address string) func(sysfs) error { return func(s sysfs) error { return s.Unbind(address) } }
	removed := func(address string) func(sysfs) error { return func(s sysfs) error { return s.Remove(address) } }
	dead := func(s sysfs) error { return s.FallOffBus(gpuAt(3)) }
	port := nicAt(2) + " (mlx5_2 port 1) "
	for _, test := range []struct {
		check  string
		damage func(sysfs) error
		want   string
		// neverWell leaves the planner with no baseline to go by.
		neverWell bool
	}{
		{check: eightPorts, damage: down, want: port + "is DOWN, not active"},
		{check: eightPorts, damage: slow, want: port + "runs at 100 Gb/s"},
		{check: eightPorts, damage: slow, want: port + "runs at 100 Gb/s", neverWell: true},
		{check: eightPorts, damage: unbound(nicAt(2)), want: nicAt(2) + " has no driver"},
		{check: eightPorts, damage: func(s sysfs) error { return s.HideRDMA(nicAt(2)) }, want: nicAt(2) + " has lost an RDMA port"},
		{check: eightPorts, damage: removed(nicAt(2)), want: nicAt(2) + " (15b3:1021) has vanished"},
		{check: eightGPUs, damage: dead, want: gpuAt(3) + " is not responding"},
		{check: eightGPUs, damage: unbound(gpuAt(3)), want: gpuAt(3) + " has no driver", neverWell: true},
		{check: eightGPUs, damage: func(s sysfs) error { return s.Bind(gpuAt(3), "nouveau") }, want: gpuAt(3) + " has driver nouveau"},
		{check: eightGPUs, damage: removed(gpuAt(3)), want: gpuAt(3) + " (10de:2330) has vanished"},
		{check: eightGPUs, damage: removed(gpuAt(3)), want: "it counts 7, against 8", neverWell: true},
		{check: `!(nics + missing).exists(n, n.pciClass == "0207") || ` + eightGPUs, damage: removed(gpuAt(3)), want: "it counts 7, against 8", neverWell: true},
		{check: `!(nics + missing).exists(n, n.pciClass == "0207") || ` + eightPorts, damage: slow, want: port + "runs at 100 Gb/s"},
		{check: efas, damage: func(s sysfs) error { return errors.Join(s.Unbind("0000:0e:00.0"), s.Unbind(gpuAt(0))) }, want: "0000:0e:00.0 has no driver", neverWell: true},
		{check: `size(nics.filter(n, n.driver == "efa")) >= 2`, damage: unbound("0000:0e:00.0"), want: "0000:0e:00.0 has no driver", neverWell: true},
		{check: noneLost, damage: dead, want: gpuAt(3) + " is not responding"},
		{check: noneLost, damage: removed("0000:07:00.0"), want: "0000:07:00.0 (10de:22a3) has vanished"},
		{check: `!missing.exists(d, has(d.gpu))`, damage: func(s sysfs) error { return errors.Join(dead(s), s.Remove(nicAt(0))) }, want: gpuAt(3) + " is not responding"},
		{check: `size(gpus) == 8`, damage: removed(gpuAt(3)), want: gpuAt(3) + " (10de:2330) has vanished"},
		{check: `8 <= gpus.size()`, damage: removed(gpuAt(3)), want: gpuAt(3) + " (10de:2330) has vanished"},
		{check: `size(gpus) == 7`, damage: down, neverWell: true},
		{check: `gpus.all(g, g.link.maxWidth == 16)`, damage: func(s sysfs) error { return s.Set(gpuAt(1), "max_link_width", "8") }, want: gpuAt(1) + " has maxWidth 8"},
		{check: `gpus[1].driver == "nvidia"`, damage: unbound(gpuAt(1)), want: gpuAt(1) + " has no driver"},
		{check: `devices.all(d, d.vendorId != "10de" || d.driver != "")`, damage: unbound(gpuAt(1)), want: gpuAt(1) + " has no driver"},
		{check: `size(gpus.filter(g, g.driver == "nvidia")) == size(gpus)`, damage: unbound(gpuAt(1)), want: gpuAt(1) + " has no driver"},
		{check: `size(gpus.filter(g, g.driver == "")) < 1`, damage: unbound(gpuAt(1)), want: gpuAt(1) + " has no driver"},
		{check: `size(nics.filter(n, n.nic.rdmaPorts.exists(p, p.active && p.rateGbps >= 400))) >= 8`, damage: down, want: port + "is DOWN, not active"},
		{check: `gpus.all(g, nics.exists(n, g.distance(n) == "PIX" && n.nic.rdmaPorts.exists(p, p.active)))`, damage: down, want: port + "is DOWN, not active"},
		{check: `gpus.all(g, g.nearest(nics).exists(n, n.nic.rdmaPorts.exists(p, p.active)))`, damage: down, want: port + "is DOWN, not active"},
		{
			check: `cel.bind(ports, nics.map(n, n.nic.rdmaPorts.filter(p, p.active && p.rateGbps == 400)).flatten(), size(ports) > 7)`, damage: slow,
			want: port + "runs at 100 Gb/s",
		},
		{
			check:  `nics.all(n, n.nic.interfaces.all(i, !i.name.startsWith("ib") || i.mtu == 1500))`,
			damage: func(s sysfs) error { return s.Set(nicAt(2), "net/ib2/mtu", "1280") }, want: nicAt(2) + " (ib2) has mtu 1280",
		},
	} {
		t.Run(test.check+" "+test.want, func(t *testing.T) {
			w := newWorld(t)
			efa := func(address string) sysfstest.Device {
				return sysfstest.Device{Address: address, VendorID: "1d0f", DeviceID: "efa1", ClassID: "0200", Driver: "efa"}
			}
			s := w.server(efa("0000:0e:00.0"), efa("0000:0f:00.0"), sysfstest.Device{
				Address: spareIB, VendorID: "15b3", DeviceID: "1021", ClassID: "0207", Driver: "mlx5_core",
				RDMAPorts: []sysfstest.RDMAPort{{Device: "mlx5_8", Port: 1, RateGbps: 10, LinkLayer: "InfiniBand"}},
			})
			s.after(s.PortDown(spareIB))
			w.gate("g", checks(test.check))
			if !test.neverWell {
				w.expect("record")
			}
			s.after(test.damage(s))
			w.expect(closes)
			want := "closed: check a failed"
			if test.want != "" {
				want += fmt.Sprintf(" (%s)", test.want)
			}
			require.Equal(t, want, w.verdict("g").Message)
		})
	}
}
