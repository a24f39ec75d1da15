package probe

import (
	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// withoutHost returns an inventory that shares all its other fields with the given one. The host has the kernel's
// configuration, and copying or comparing those 10,000 entries would take longer than the scan.
func withoutHost(inventory *nodemusterv1.Inventory) *nodemusterv1.Inventory {
	rest := part.ShallowCopy(inventory)
	rest.Host = nil
	return rest
}

// isUnchanged reports whether two scans are alike. A scanner returns the same Host for as long as nothing in it changes.
func isUnchanged(before, after *nodemusterv1.Inventory) bool {
	return before != nil && before.GetHost() == after.GetHost() && proto.Equal(withoutHost(before), withoutHost(after))
}
