package expr_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

func TestMachinesThatDifferInADetailGetTheirOwnResults(t *testing.T) {
	nic := func(address, detail string, responding bool) *pb.Device {
		return &pb.Device{
			PciAddress: address, FirmwareVersion: detail, DriverVersion: detail, IommuGroup: new(int32(detail[0])), Responding: &responding,
			Kind: &pb.Device_Nic{Nic: &pb.Nic{Interfaces: []*pb.Interface{{Name: detail}}}},
		}
	}
	for source, responding := range map[string]bool{
		`nics[1].firmwareVersion == "a"`:                        true,
		`nics[1].?driverVersion.orValue("") == "a"`:             true,
		`nics[1].firmware_version == "a"`:                       true,
		`nics.all(n, n.iommuGroup == 97)`:                       true,
		`nics[1].nic.interfaces.exists(i, i.name == "a")`:       true,
		`dyn(nics[1])["firmware" + "Version"] == "a"`:           true,
		`nics[0].nic == nics[1].nic`:                            true,
		`nics[0].nic.interfaces[0] in nics[1].nic.interfaces`:   true,
		`size(nics.map(n, n.nic).distinct()) == 1`:              true,
		`dyn([nics[0].nic]) == dyn([nics[1].nic])`:              true,
		`size(missing) == 1 && missing[0].driverVersion == "a"`: false,
	} {
		program, err := expr.Compile(source, expr.NodeScope, expr.Bool)
		require.NoError(t, err, source)
		healthy, err := machine.New(&pb.Inventory{Complete: true, Devices: []*pb.Device{nic("0000:01:00.0", "a", true), nic("0000:02:00.0", "a", true)}})
		require.NoError(t, err)
		before := baseline.Baseline{}.Compare(healthy).Raised
		for _, detail := range []string{"a", "b", "a"} {
			m, err := machine.New(&pb.Inventory{Complete: true, Devices: []*pb.Device{nic("0000:01:00.0", "a", true), nic("0000:02:00.0", detail, responding)}})
			require.NoError(t, err)
			assert.Equal(t, responding, m.CoarseID == healthy.CoarseID)
			got, err := program.Bool(&expr.Input{Machine: m, Compared: before.Compare(m)})
			require.NoError(t, err, source)
			assert.Equal(t, detail == "a", got, "%s on %s", source, detail)
		}
	}
}
