package baseline

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// MaxDevices limits a baseline. It is twice what one report can hold, because a baseline still has the old devices
// after hardware is swapped.
const MaxDevices = 2 * 4096

// ErrOutOfRange is the error for a stored baseline that no report could have given.
var ErrOutOfRange = errors.New("its baseline is out of range")

// group is the stored form of the devices that have one profile. It is written to every Node, so it is kept short.
type group struct {
	Profile

	// At lists the addresses, separated by spaces. The usual PCI domain is left out, as lspci does.
	At string `json:"at,omitempty"`
	// Unplaced counts the devices whose address is not known.
	Unplaced int `json:"unplaced,omitempty"`
}

const usualDomain = "0000:"

func encode(devices []Device) string {
	var groups []group
	byModel := map[string][]int{}
	for _, device := range devices {
		candidates := byModel[device.Model]
		n := slices.IndexFunc(candidates, func(i int) bool { return groups[i].equal(device.Profile) })
		if n < 0 {
			n, candidates = len(candidates), append(candidates, len(groups))
			byModel[device.Model], groups = candidates, append(groups, group{Profile: device.Profile})
		}
		if its := &groups[candidates[n]]; device.Address == "" {
			its.Unplaced++
		} else {
			its.At = strings.TrimSpace(its.At + " " + strings.TrimPrefix(device.Address, usualDomain))
		}
	}
	text, _ := json.Marshal(groups) // Strings, integers and booleans always encode.
	return string(text)
}

func (p Profile) equal(other Profile) bool {
	return p.Model == other.Model && p.Class == other.Class && p.Kind == other.Kind && p.Driver == other.Driver &&
		p.Unresponsive == other.Unresponsive && slices.Equal(p.Interfaces, other.Interfaces) && slices.Equal(p.Ports, other.Ports)
}

// MarshalJSON implements json.Marshaler.
func (b Baseline) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(b.list().text, "[]")), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (b *Baseline) UnmarshalJSON(text []byte) error {
	if b.shared = lists.Get(string(text)); b.shared != nil {
		return nil
	}
	var groups []group
	if err := json.Unmarshal(text, &groups); err != nil {
		return err
	}
	var devices []Device
	for _, its := range groups {
		if its.Unplaced < 0 || its.Unplaced > MaxDevices || max(len(its.Interfaces), len(its.Ports)) > maxLinks {
			return ErrOutOfRange
		}
		devices = append(devices, slices.Repeat([]Device{{Profile: its.Profile}}, its.Unplaced)...)
		for address := range strings.FieldsSeq(its.At) {
			if strings.Count(address, ":") == 1 {
				address = usualDomain + address
			}
			devices = append(devices, Device{address, its.Profile})
		}
		if len(devices) > MaxDevices {
			return ErrOutOfRange
		}
	}
	*b = New(devices)
	return nil
}
