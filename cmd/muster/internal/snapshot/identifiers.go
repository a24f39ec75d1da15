// Package snapshot writes a full listing of a fleet, as `muster nodes -o json` prints it, and reads it back.
//
// The text is what protojson gives for the whole listing. Most of it is devices, and a fleet has the same few over and
// over, apart from their identifiers: MAC addresses, IP addresses and UUIDs. So each distinct device is converted once,
// and the identifiers are filled in for each node.
package snapshot

import (
	"iter"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// identifiers yields the strings that differ between the devices of otherwise identical machines.
func identifiers(device *pb.Device) iter.Seq[*string] {
	return func(yield func(*string) bool) {
		if gpu := device.GetGpu(); gpu != nil && !yield(&gpu.Uuid) {
			return
		}
		for _, link := range device.GetNic().GetInterfaces() {
			if !yield(&link.Mac) {
				return
			}
			for i := range link.GetAddresses() {
				if !yield(&link.Addresses[i]) {
					return
				}
			}
		}
	}
}

// holdsIdentifiers reports whether a JSON name within a device is that of a field which identifiers yields.
func holdsIdentifiers(name []byte) bool {
	return string(name) == "uuid" || string(name) == "mac" || string(name) == "addresses"
}
