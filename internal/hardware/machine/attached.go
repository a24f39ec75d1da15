package machine

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
)

// AttachedNIC is what a cloud says of a NIC that a NICPolicy has attached.
type AttachedNIC struct {
	PCIAddress, Policy string
	// Address has the prefix length of its subnet.
	MAC, Address string
}

// FindMAC returns the PCI address of the device that has an interface with a MAC, or "".
func (m *Machine) FindMAC(mac string) string {
	for i, device := range m.Devices {
		for link := range device.GetNic().GetInterfaces() {
			if own, _ := m.InterfaceAddresses(i, link); strings.EqualFold(own, mac) {
				return device.GetPciAddress()
			}
		}
	}
	return ""
}

// WithAttachedNICs returns the machine with each of those NICs marked as attached by its policy. The cloud's address
// comes first among its interface's, whether or not the OS has configured the link.
func (m *Machine) WithAttachedNICs(attached []AttachedNIC) *Machine {
	changed, policies := *m, make([]string, len(m.Devices))
	changed.links = slices.Clone(m.links)
	for _, nic := range attached {
		i, found := m.Index(nic.PCIAddress)
		if !found || m.Devices[i].GetNic() == nil {
			continue
		}
		policies[i] = nic.Policy
		for n := range m.Devices[i].GetNic().GetInterfaces() {
			if link := &changed.links[m.firstInterface[i]+n]; strings.EqualFold(link.mac, nic.MAC) {
				// An OS may give the link the same address with another prefix length, such as /32.
				ip, _, _ := strings.Cut(nic.Address, "/")
				others := slices.DeleteFunc(slices.Clone(link.addresses), func(address string) bool { return strings.HasPrefix(address, ip+"/") })
				link.addresses = append([]string{nic.Address}, others...)
			}
		}
	}
	changed.Shape = m.withAttachedBy(policies)
	return &changed
}

// withAttachedBy returns the shape with a policy's name, which may be empty, set on each device.
func (s *Shape) withAttachedBy(policies []string) *Shape {
	derive := func(id ID) ID { return sha256.Sum256(fmt.Appendf(id[:], " attached by %q", policies)) }
	id := derive(s.ID)
	return shapes.Share(id, func() *Shape {
		changed := *s
		changed.ID, changed.CoarseID, changed.Devices = id, derive(s.CoarseID), slices.Clone(s.Devices)
		for i, policy := range policies {
			if policy != "" {
				changed.Devices[i] = proto.CloneOf(s.Devices[i])
				changed.Devices[i].GetNic().AttachedBy = policy
			}
		}
		return &changed
	})
}
