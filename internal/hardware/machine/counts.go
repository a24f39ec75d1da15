package machine

import (
	"maps"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Counts says how many devices there are of each model, keyed by "vendor:device".
// One that has been shared must not be changed.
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

// Presence counts the devices that are listed, and those that respond. It is no
// single sum, in which one device's gain could hide another's loss.
type Presence struct {
	Listed     Counts `json:"listed,omitempty"`
	Responding Counts `json:"responding,omitempty"`
}

// Max returns the higher of each count.
func (p Presence) Max(other Presence) Presence {
	return Presence{p.Listed.Max(other.Listed), p.Responding.Max(other.Responding)}
}

// Covers reports whether no count is lower than it was.
func (p Presence) Covers(earlier Presence) bool {
	highest := p.Max(earlier)
	return maps.Equal(highest.Listed, p.Listed) && maps.Equal(highest.Responding, p.Responding)
}

// add makes the map on first use, so that no devices are nil, as they are when read back from a record.
func (c *Counts) add(device *pb.Device) {
	if *c == nil {
		*c = Counts{}
	}
	(*c)[Model(device)]++
}
