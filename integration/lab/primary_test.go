//go:build lab

package lab

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
)

const compatMode = "/proc/sys/net/ipv4/nexthop_compat_mode"

func TestPrimaryNIC(t *testing.T) {
	machine := packages.Boot(t, vm.Linux612)
	machine.IP("address add 192.0.2.2/25 dev nic1", "address add 192.0.2.130/25 dev nic2")

	// A step changes the network, and names the NICs that are primary afterwards.
	type step struct {
		change func(*vm.Guest)
		want   []vm.Device
	}
	ip := func(lines ...string) func(*vm.Guest) { return func(g *vm.Guest) { g.IP(lines...) } }
	cable := func(in bool, nics ...vm.Device) func(*vm.Guest) { return func(g *vm.Guest) { g.SetCable(in, nics...) } }
	none, first, second, both := []vm.Device{}, []vm.Device{vm.NIC1}, []vm.Device{vm.NIC2}, []vm.Device{vm.NIC1, vm.NIC2}
	nexthops := []step{
		{ip("nexthop add id 1 via 192.0.2.1 dev nic1", "nexthop add id 2 via 192.0.2.129 dev nic2", "route add default nhid 1"), first},
		{ip("nexthop replace id 1 via 192.0.2.129 dev nic2"), second},
		{ip("nexthop replace id 1 via 192.0.2.1 dev nic1", "nexthop add id 3 group 1/2", "route replace default nhid 3"), both},
		{ip("nexthop delete id 1"), second},
		{ip("nexthop add id 4 via fe80::1 dev nic1", "route replace default nhid 4"), first},
		{ip("route delete default", "nexthop add id 5 via fe80::1 dev nic2", "-6 route add default nhid 5"), second},
		{ip("nexthop flush"), none},
	}

	for _, test := range []struct {
		name       string
		compatMode string
		scans      string
		steps      []step
	}{
		{"nexthop objects", "1", often, nexthops},
		{"nexthop objects that routes name only by id", "0", often, nexthops},
		// The kernel deletes a nexthop object and its routes when the link goes down, and does not restore them.
		{"a nexthop object whose link goes down", "1", onlyOnEvents, []step{
			{ip("nexthop add id 1 via 192.0.2.1 dev nic1", "route add default nhid 1"), first},
			{cable(false, vm.NIC1), first},
			{cable(true, vm.NIC1), first},
			{ip("route add default via 192.0.2.129"), second},
			{ip("route delete default"), none},
		}},
		{"IPv4 by way of IPv6", "1", onlyOnEvents, []step{
			{ip("-4 route add default via inet6 fe80::1 dev nic2"), second},
			{ip("-4 route replace default nexthop via inet6 fe80::1 dev nic1 nexthop via inet6 fe80::1 dev nic2"), both},
			{ip("route delete default"), none},
		}},
		{"links that go down", "1", onlyOnEvents, []step{
			{ip("route add default via 192.0.2.1 metric 100", "route add default via 192.0.2.129 metric 200"), first},
			{cable(false, vm.NIC1), second},
			{cable(false, vm.NIC2), first},
			{cable(true, vm.NIC2), second},
			{cable(true, vm.NIC1), first},
			{ip("route flush exact 0.0.0.0/0"), none},
		}},
		{"a bond, a VLAN and a bridge", "1", onlyOnEvents, []step{
			{ip("link add pair type bond mode active-backup miimon 100", "link set nic1 down", "link set nic2 down",
				"link set nic1 master pair", "link set nic2 master pair", "link set pair up", "route add default dev pair"), both},
			{ip("route delete default"), none},
			{ip("link add link pair name tagged up type vlan id 7", "link add top up type bridge", "link set tagged master top",
				"route add default dev top"), both},
			// All three keep the MAC address of the bond's first member, which is nic1.
			{ip("link set nic1 nomaster"), second},
			{ip("link delete top"), none},
			{ip("route add default dev pair"), second},
			{ip("link delete pair"), none},
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := machine.For(t)
			g.Write(compatMode, test.compatMode)
			p := startProbe(t, g, test.scans)
			for i, step := range test.steps {
				step.change(g)
				if i > 0 && slices.Equal(step.want, test.steps[i-1].want) {
					p.catchUp(g)
				}
				p.await(func(t *assert.CollectT, inventory *pb.Inventory) {
					assert.True(t, inventory.GetComplete(), "step %d: %v", i, inventory.GetUnreadable())
					assert.Equal(t, addresses(step.want...), addressesWhere(inventory, isPrimary), "step %d", i)
				})
			}
		})
	}
}

func isPrimary(device *pb.Device) bool { return device.GetNic().GetPrimary() }
