package sriovtest

import "github.com/nodemuster/nodemuster/internal/hardware/sysfstest"

// TwoPorts has an adapter's two ports, each of which allows eight functions and starts with count of them.
func TwoPorts(count int) sysfstest.Machine {
	var machine sysfstest.Machine
	for _, device := range sysfstest.SRIOVHost() {
		if device.NumVFs = count; device.Physfn == "" {
			machine = append(machine, device)
		}
	}
	return machine
}
