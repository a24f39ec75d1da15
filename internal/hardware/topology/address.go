package topology

import (
	"cmp"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// ByAddress compares devices by PCI address, which is the order of an inventory. It compares lengths first, because a
// domain can have more than four digits.
func ByAddress(a, b *nodemusterv1.Device) int {
	return CompareAddresses(a.GetPciAddress(), b.GetPciAddress())
}

// CompareAddresses is ByAddress for the addresses alone.
func CompareAddresses(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
