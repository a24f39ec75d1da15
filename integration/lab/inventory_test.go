//go:build lab

package lab

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// check makes assertions about an inventory.
type check = func(*assert.CollectT, *pb.Inventory)

// deviceOf returns a device that must be listed.
func deviceOf(t require.TestingT, inventory *pb.Inventory, d vm.Device) *pb.Device {
	i := slices.IndexFunc(inventory.GetDevices(), func(listed *pb.Device) bool { return listed.GetPciAddress() == d.Address })
	require.GreaterOrEqual(t, i, 0, "%s is not in %v", d.Address, inventory)
	return inventory.GetDevices()[i]
}

// interfaceOf returns the interface of a NIC that must have exactly one.
func interfaceOf(t require.TestingT, inventory *pb.Inventory, nic vm.Device) *pb.Interface {
	device := deviceOf(t, inventory, nic)
	require.Len(t, device.GetNic().GetInterfaces(), 1, "%v", device)
	return device.GetNic().GetInterfaces()[0]
}

// addressesWhere returns the addresses of the devices that match.
func addressesWhere(inventory *pb.Inventory, matches func(*pb.Device) bool) (addresses []string) {
	for _, device := range inventory.GetDevices() {
		if matches(device) {
			addresses = append(addresses, device.GetPciAddress())
		}
	}
	return addresses
}

func anyDevice(*pb.Device) bool { return true }

func addresses(devices ...vm.Device) (addresses []string) {
	for _, d := range devices {
		addresses = append(addresses, d.Address)
	}
	return addresses
}

func keysOf(faults []*pb.Fault) (keys []fault.Key) {
	for _, f := range faults {
		keys = append(keys, fault.KeyOf(f))
	}
	return keys
}

func faultAt(d vm.Device, code fault.Code) fault.Key {
	return fault.Key{Code: code, Address: d.Address}
}

// onBus returns the address of every function on the bus.
func onBus(inventory *pb.Inventory) (addresses []string) {
	for _, function := range inventory.GetPci() {
		addresses = append(addresses, function.GetPciAddress())
	}
	return addresses
}
