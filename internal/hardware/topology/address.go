package topology

import (
	"cmp"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// ByAddress is the order of an inventory's devices. A longer address has a higher domain.
func ByAddress(a, b *nodemusterv1.Device) int {
	return cmp.Or(cmp.Compare(len(a.GetPciAddress()), len(b.GetPciAddress())), cmp.Compare(a.GetPciAddress(), b.GetPciAddress()))
}
