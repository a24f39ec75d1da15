package simulate_test

import (
	"maps"
	"net"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

// planner knows the boot id and the presence connection of each node.
type planner struct {
	nodemusterv1.UnimplementedInventoryServiceServer

	mutex     sync.Mutex
	boots     map[string]string
	presences map[string]*rpc.HeldPresence
}

func (p *planner) ReportInventory(stream nodemusterv1.InventoryService_ReportInventoryServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.boots[request.GetNodeName()] = request.GetInventory().GetBootId()
	p.presences[request.GetNodeName()] = rpc.FindPresence(stream.Context(), request.GetPresenceId())
	return stream.SendAndClose(&nodemusterv1.ReportInventoryResponse{})
}

func (p *planner) connected() map[string]string {
	synctest.Wait()
	maps.DeleteFunc(p.boots, func(name, _ string) bool { return !p.presences[name].IsOpen() })
	return p.boots
}

func TestFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &planner{boots: map[string]string{}, presences: map[string]*rpc.HeldPresence{}}
		server := rpctest.Start(t, func(r grpc.ServiceRegistrar) { nodemusterv1.RegisterInventoryServiceServer(r, p) })
		fleet := simulate.NewFleet(rpc.ClientOptions{Insecure: true, Dialer: server.DialContext}, "127.0.0.1:1")
		for _, name := range []string{"a", "b", "c"} {
			require.NoError(t, fleet.Set(name, &nodemusterv1.Inventory{BootId: "first"}))
		}
		synctest.Wait()
		require.NoError(t, fleet.Set("b", &nodemusterv1.Inventory{BootId: "second"}))
		fleet.Remove("c")
		assert.Equal(t, map[string]string{"a": "first", "b": "second"}, p.connected())

		fleet.Close()
		assert.Empty(t, p.connected())
	})
}

func TestForNode(t *testing.T) {
	tree, err := sysfstest.GPUServer().Write(t.TempDir())
	require.NoError(t, err)
	machine, err := scan.Once(tree.Root)
	require.NoError(t, err)
	machine.BootId = "the simulator's own"
	macsOf := func(inventory *nodemusterv1.Inventory) (macs []string) {
		for _, device := range inventory.GetDevices() {
			for _, iface := range device.GetNic().GetInterfaces() {
				macs = append(macs, iface.GetMac())
			}
		}
		return macs
	}
	original, seen := macsOf(machine), map[string]bool{}

	for _, name := range []string{"a", "b"} {
		inventory := simulate.ForNode(machine, name)
		assert.Empty(t, inventory.GetBootId())
		assert.Equal(t, macsOf(inventory), macsOf(simulate.ForNode(machine, name)))
		for i, mac := range macsOf(inventory) {
			_, err := net.ParseMAC(mac)
			require.NoError(t, err)
			assert.Len(t, mac, len(original[i]))
			seen[mac] = true
		}
	}
	assert.Len(t, seen, 2*9)
	assert.Equal(t, original, macsOf(machine))
}

func TestForNodeKeepsFaultsAndGivesEachGPUItsOwnUUID(t *testing.T) {
	const uuid = "GPU-00000000-1111-2222-3333-444444444444"
	gpu := func(address, uuid string) *nodemusterv1.Device {
		return &nodemusterv1.Device{PciAddress: address, Kind: &nodemusterv1.Device_Gpu{Gpu: &nodemusterv1.Gpu{Uuid: uuid}}}
	}
	machine := &nodemusterv1.Inventory{
		Devices: []*nodemusterv1.Device{gpu("0000:1b:00.0", uuid), gpu("0000:2b:00.0", uuid), gpu("0000:3b:00.0", "")},
		Pci:     []*nodemusterv1.PciFunction{{PciAddress: "0000:00:00.0"}},
		Faults:  []*nodemusterv1.Fault{{Code: "Xid", Number: 79}},
	}
	seen := map[string]bool{}
	for _, name := range []string{"a", "b", "a"} {
		inventory := simulate.ForNode(machine, name)
		assert.Equal(t, machine.GetPci(), inventory.GetPci())
		assert.Equal(t, machine.GetFaults(), inventory.GetFaults())
		assert.Empty(t, inventory.GetDevices()[2].GetGpu().GetUuid())
		for _, device := range inventory.GetDevices()[:2] {
			assert.Regexp(t, `^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, device.GetGpu().GetUuid())
			seen[device.GetGpu().GetUuid()] = true
		}
	}
	assert.Len(t, seen, 2*2)
	assert.Equal(t, uuid, machine.GetDevices()[0].GetGpu().GetUuid())
}
