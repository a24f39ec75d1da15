package probe_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

func TestLogSaysWhatChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startMachine(t)
		gpu := gpuAt("0000:1b:00.0")
		gpu.Driver, gpu.Responding, gpu.Link = "nvidia", new(true), &nodemusterv1.PcieLink{Width: new(int32(16))}
		before := &nodemusterv1.Inventory{
			Complete: true, Faults: []*nodemusterv1.Fault{fault.New(fault.LinkFlapping, 0, "0000:5e:00.0", "down 5 times")},
			Devices: []*nodemusterv1.Device{gpu, gpuAt("0000:2b:00.0"), {PciAddress: "0000:5e:00.0", Kind: &nodemusterv1.Device_Nic{Nic: &nodemusterv1.Nic{
				Interfaces: []*nodemusterv1.Interface{{Name: "ib0", State: "up"}},
				RdmaPorts:  []*nodemusterv1.RdmaPort{{Device: "mlx5_0", Port: 1, State: "ACTIVE"}},
			}}}},
		}
		m.becomes(before, nil)
		pass(10 * time.Second)

		after := proto.CloneOf(before)
		gpu, nic := after.GetDevices()[0], after.GetDevices()[2].GetNic()
		gpu.Driver, gpu.Responding, gpu.Link.Width, gpu.Unknown = "", new(false), new(int32(4)), []string{"driver"}
		nic.Interfaces[0].State, nic.RdmaPorts[0].State = "down", "DOWN"
		after.Devices[1].PciAddress = "0000:3b:00.0"
		after.Faults = []*nodemusterv1.Fault{fault.New(fault.Xid, 79, "0000:1b:00.0", "lost")}
		after.Devices = fault.Attach(after.GetDevices(), after.GetFaults())
		logged := captureLog(t)
		m.becomes(after, nil)
		pass(time.Minute)

		lines := []string{
			`WARN msg="a fault began" fault="Xid 79" severity=Fatal device=0000:1b:00.0 message=lost`,
			`"a fault ended" fault=LinkFlapping severity=Degraded device=0000:5e:00.0`,
			`"a device went" device=0000:2b:00.0`,
			`"a device came" device=0000:3b:00.0`,
			`device=0000:1b:00.0 field=driver from=nvidia to=unset`,
			`device=0000:1b:00.0 field=responding from=true to=false`,
			`device=0000:1b:00.0 field=link.width from=16 to=4`,
			`device=0000:1b:00.0 field=unknown from=unset to=driver`,
			`device=0000:5e:00.0 field=nic.interfaces[ib0].state from=up to=down`,
			`device=0000:5e:00.0 field=nic.rdmaPorts[mlx5_0/1].state from=ACTIVE to=DOWN`,
		}
		for _, line := range lines {
			assert.Equal(t, 1, logged(line), line)
		}
		assert.Equal(t, len(lines), logged("\n"))
	})
}

func TestLogOfChangesIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startMachine(t)
		large := boot("first")
		for i := range 1000 {
			device := gpuAt(fmt.Sprintf("%04x:00:00.0", i))
			device.Driver = strings.Repeat("x", 1000)
			large.Devices = append(large.Devices, device)
		}
		large.Faults = []*nodemusterv1.Fault{fault.New(fault.NotResponding, 0, "03e7:00:00.0", "all ones")}
		logged := captureLog(t)
		m.becomes(large, nil)
		pass(10 * time.Second)
		assert.Equal(t, 33, logged("\n"))
		assert.Equal(t, 1, logged("a fault began"))
		assert.Equal(t, 1, logged("omitted=969"))
		assert.Zero(t, logged(strings.Repeat("x", 257)))
	})
}
