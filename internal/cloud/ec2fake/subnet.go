package ec2fake

import "net/netip"

type subnet struct {
	zone string
	cidr netip.Prefix
	// unused is the lowest address that was never given out, and freed lists those that were given back.
	unused netip.Addr
	freed  []netip.Addr
}

// newSubnet leaves out the first four addresses and the last, which AWS keeps.
func newSubnet(zone string, cidr netip.Prefix) *subnet {
	return &subnet{zone: zone, cidr: cidr, unused: cidr.Addr().Next().Next().Next().Next()}
}

func (s *subnet) allocate() (address netip.Addr, ok bool) {
	switch {
	case s.cidr.Contains(s.unused.Next()):
		address, s.unused = s.unused, s.unused.Next()
	case len(s.freed) > 0:
		address, s.freed = s.freed[0], s.freed[1:]
	}
	return address, address.IsValid()
}
