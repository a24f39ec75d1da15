package machine

import (
	"maps"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Counts says how many devices there are of each model, keyed by "vendor:device". Values are shared between goroutines,
// so a Counts must not be modified once it is built.
type Counts map[string]int

// Max returns the higher count of each model. It returns c itself when that is the answer.
func (c Counts) Max(other Counts) Counts {
	if len(c) == 0 {
		return other
	}
	highest, copied := c, false
	for model, count := range other {
		if count <= c[model] {
			continue
		}
		if !copied {
			highest, copied = maps.Clone(c), true
		}
		highest[model] = count
	}
	return highest
}

// Presence counts, for each model, the devices that are listed on the bus and those that respond. The counts are kept
// apart so that gaining one device cannot hide the loss of another.
type Presence struct {
	Listed     Counts `json:"listed,omitempty"`
	Responding Counts `json:"responding,omitempty"`
}

// Max returns the higher of each count.
func (p Presence) Max(other Presence) Presence {
	return Presence{p.Listed.Max(other.Listed), p.Responding.Max(other.Responding)}
}

// Covers reports whether every count is at least as high as in earlier.
func (p Presence) Covers(earlier Presence) bool {
	highest := p.Max(earlier)
	return maps.Equal(highest.Listed, p.Listed) && maps.Equal(highest.Responding, p.Responding)
}

// add counts a device. It allocates the map on first use, so that an empty Counts is nil both here and when it is read
// back from a record.
func (c *Counts) add(device *pb.Device) {
	if *c == nil {
		*c = Counts{}
	}
	(*c)[Model(device)]++
}
