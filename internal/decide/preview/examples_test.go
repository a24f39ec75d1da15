package preview

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/examples"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

// largestMachine has eight GPUs, and working InfiniBand NICs for the rest of a report. Eight have an address.
func largestMachine(t *testing.T) *machine.Machine {
	inventory := &pb.Inventory{Complete: true, Host: &pb.Host{OsRelease: map[string]string{"ID": "ubuntu"}}}
	for i := range 4096 {
		link := &pb.Interface{Name: fmt.Sprint("ib", i), Mac: "02:00:00:00:00:01"}
		device := &pb.Device{PciAddress: fmt.Sprintf("%04x:00:00.0", i), VendorId: "15b3", PciClass: "0207", Kind: &pb.Device_Nic{Nic: &pb.Nic{
			Interfaces: []*pb.Interface{link}, RdmaPorts: []*pb.RdmaPort{{Active: new(true), LinkLayer: "InfiniBand", RateGbps: new(400.0)}},
		}}}
		if i < 8 {
			device.VendorId, device.PciClass, device.Driver, device.Kind = "10de", "0302", "nvidia", &pb.Device_Gpu{Gpu: &pb.Gpu{}}
		} else if i < 16 {
			link.Addresses = []string{"192.0.2.1/24"}
		}
		inventory.Devices = append(inventory.Devices, device)
		inventory.Pci = append(inventory.Pci, &pb.PciFunction{PciAddress: device.PciAddress, VendorId: device.VendorId, DeviceId: "1021", PciClass: device.PciClass})
	}
	m, err := machine.New(inventory)
	require.NoError(t, err)
	return m
}

func TestTheExamplesFitTheCostLimitOnTheLargestMachine(t *testing.T) {
	policies := examples.Policies(t, "../../../deploy/examples")
	unsaved, err := compile(t, policies...)
	require.NoError(t, err)
	facts := newNode("a", "")
	facts.Machine, facts.ReportedAt = largestMachine(t), now
	facts.FeatureNamespaces = node.FeatureNamespaces{node.AllNamespaces: ""}
	facts.Node.Labels = map[string]string{"node.kubernetes.io/instance-type": "p5.48xlarge", "example.com/sriov": "true", "example.com/storage-client": "true"}
	facts.Node.ProviderId = "aws:///us-east-1a/i-0123"

	decision := node.Decide(facts, unsaved.Over(node.NewRules(nil, node.Options{}), now), now)
	require.Len(t, decision.Verdicts, len(unsaved.Rules))
	for _, verdict := range decision.Verdicts {
		// The machine has neither SR-IOV nor ENIs. A rule finds that out only after its expression has run on every device.
		if verdict.Reason == string(sriov.NotSupported) || verdict.Rule.ID == "DevicePool/storage-client" && verdict.Reason == node.ReasonShortfall {
			continue
		}
		require.NotContains(t, []node.State{node.Unknown, node.Failed}, verdict.State, "%s: %s", verdict.Rule.ID, verdict.Message)
	}
}
