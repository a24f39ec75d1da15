// Package topology derives how far apart two devices are from their places in
// the PCIe tree, so that an inventory need not list every pair.
package topology

import nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"

// Distance is what traffic between two devices must cross, named as nvidia-smi
// names it. Known distances are ordered nearest first.
type Distance int

const (
	// Unknown means that the machine does not say, as in many virtual machines.
	Unknown Distance = iota
	// PIX crosses at most one PCIe switch.
	PIX
	// PXB crosses several PCIe switches, but no host bridge.
	PXB
	// PHB crosses one host bridge.
	PHB
	// NODE crosses between the host bridges of one NUMA node.
	NODE
	// SYS crosses between NUMA nodes.
	SYS
)

func (d Distance) String() string {
	if d < PIX || d > SYS {
		return "unknown"
	}
	return [...]string{PIX: "PIX", PXB: "PXB", PHB: "PHB", NODE: "NODE", SYS: "SYS"}[d]
}

// Between returns the distance between two devices of one machine.
func Between(a, b *nodemusterv1.Device) Distance {
	pathA, pathB := a.GetPciPath(), b.GetPciPath()
	if len(pathA) == 0 || len(pathB) == 0 {
		return Unknown
	}
	shared := 0
	for shared < min(len(pathA), len(pathB)) && pathA[shared] == pathB[shared] {
		shared++
	}
	switch {
	case shared == 0:
		return acrossHostBridges(a, b)
	case shared == 1:
		return PHB
	// A switch is two bridges deep: the upstream port, which both share, and a downstream port each.
	case max(len(pathA), len(pathB))-shared <= 1:
		return PIX
	default:
		return PXB
	}
}

func acrossHostBridges(a, b *nodemusterv1.Device) Distance {
	switch {
	case a.NumaNode == nil || b.NumaNode == nil:
		return Unknown
	case a.GetNumaNode() == b.GetNumaNode():
		return NODE
	default:
		return SYS
	}
}

// Nearest returns the candidates at the smallest known distance from a device,
// in their order, leaving out the device itself. With no distance known it returns none.
func Nearest(from *nodemusterv1.Device, candidates []*nodemusterv1.Device) []*nodemusterv1.Device {
	var nearest []*nodemusterv1.Device
	best := SYS
	for _, candidate := range candidates {
		distance := Between(from, candidate)
		if distance == Unknown || distance > best || candidate.GetPciAddress() == from.GetPciAddress() {
			continue
		}
		if distance < best {
			best, nearest = distance, nearest[:0]
		}
		nearest = append(nearest, candidate)
	}
	return nearest
}
