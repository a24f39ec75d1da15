package node

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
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
		require.NoError(t, f.Inventory.Report(t.Context(), "m", m, inventory.Session{Ended: t.Context().Done()}))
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
