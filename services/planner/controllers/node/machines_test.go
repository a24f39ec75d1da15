package node

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
)

func TestABaselineFollowsTheMachine(t *testing.T) {
	nodeOn := func(uid, systemUUID string) *pb.Node {
		return &pb.Node{Name: "m", Uid: uid, ResourceVersion: "1", System: &pb.NodeSystem{SystemUuid: systemUUID}}
	}
	report := func(t *testing.T, f *Controller, gpus int) {
		reported := &pb.Inventory{Complete: true}
		for i := range gpus {
			reported.Devices = append(reported.Devices, &pb.Device{PciAddress: fmt.Sprintf("0000:0%d:00.0", i), Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}}})
		}
		m, err := machine.New(reported)
		require.NoError(t, err)
		time.Sleep(time.Second)
		require.NoError(t, f.Inventory.Report(t.Context(), "m", m, inventory.Session{Connection: rpc.Connection{Closed: t.Context().Done()}}))
		time.Sleep(time.Second)
	}
	registerAgain := func(after time.Duration, object *pb.Node) func(*testing.T, *Controller) {
		return func(t *testing.T, f *Controller) {
			report(t, f, 4)
			f.DeleteNode("m")
			time.Sleep(after)
			f.SetNode(object)
		}
	}
	accepted := nodeOn("2", "first")
	accepted.Annotations = map[string]string{ownership.AcceptedAnnotation: "now"}
	for name, test := range map[string]struct {
		change  func(*testing.T, *Controller)
		missing int
	}{
		"it registers again":               {registerAgain(59*time.Minute, nodeOn("2", "first")), 4},
		"but not after an hour":            {registerAgain(62*time.Minute, nodeOn("2", "first")), 0},
		"or accepted":                      {registerAgain(0, accepted), 0},
		"another registers under its name": {registerAgain(0, nodeOn("2", "second")), 0},
		"another takes over its Node before its own probe reports": {func(_ *testing.T, f *Controller) { f.SetNode(nodeOn("1", "second")) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *Controller) {
				f.SetNode(nodeOn("1", "first"))
				report(t, f, 8)
				test.change(t, f)
				synctest.Wait()
				for lost := range 2 {
					report(t, f, 4-lost)
					_, decision := f.Explain("m")
					require.Len(t, decision.Hardware.Missing(), test.missing+lost)
				}
			})
		})
	}
}

func TestAnAcceptance(t *testing.T) {
	gpu := &pb.Device{PciAddress: "0000:01:00.0", VendorId: "10de", Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}}}
	nic := func(nic *pb.Nic, unknown ...string) *pb.Device {
		return &pb.Device{PciAddress: "0000:02:00.0", VendorId: "15b3", Driver: "vfio-pci", Unknown: unknown, Kind: &pb.Device_Nic{Nic: nic}}
	}
	report := func(ctx context.Context, t *testing.T, f *Controller, devices ...*pb.Device) node.Hardware {
		m, err := machine.New(proto.CloneOf(&pb.Inventory{Complete: true, Devices: devices}))
		require.NoError(t, err)
		time.Sleep(time.Second)
		require.NoError(t, f.Inventory.Report(t.Context(), "a", m, inventory.Session{Connection: rpc.Connection{Closed: ctx.Done()}}))
		time.Sleep(time.Second)
		_, decision := f.Explain("a")
		return decision.Hardware
	}
	accept := func(f *Controller) {
		f.SetNode(&pb.Node{Name: "a", Uid: "a", ResourceVersion: "2", Annotations: map[string]string{ownership.AcceptedAnnotation: "now"}})
	}
	t.Run("keeps what is known of a NIC that is handed over", func(t *testing.T) {
		withFleet(t, func(t *testing.T, f *Controller) {
			held := nic(&pb.Nic{HandedOver: true}, machine.FieldRDMAPorts)
			report(t.Context(), t, f, nic(&pb.Nic{RdmaPorts: []*pb.RdmaPort{{Active: new(true)}}}))
			report(t.Context(), t, f, held)
			accept(f)
			require.Equal(t, []string{held.GetPciAddress()}, report(t.Context(), t, f, held).Compared.HandedOver)
		})
	})
	for name, switchedOff := range map[string]bool{"counts a later loss": false, "waits for a machine that is switched off": true} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *Controller) {
				connection, disconnect := context.WithCancel(t.Context())
				defer disconnect()
				if report(connection, t, f, gpu); switchedOff {
					disconnect()
				}
				accept(f)
				require.Equal(t, switchedOff, len(report(t.Context(), t, f).Missing()) == 0)
			})
		})
	}
}
