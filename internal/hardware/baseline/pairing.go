package baseline

import "slices"

const unpaired = -1

// pairing works out which devices in two lists are the same.
type pairing struct {
	earlier, later []Device
	// partner has an index into later for each of the earlier devices. taken marks the later devices that have one.
	partner []int
	taken   []bool
}

func newPairing(earlier, later []Device) *pairing {
	return &pairing{earlier, later, slices.Repeat([]int{unpaired}, len(earlier)), make([]bool, len(later))}
}

// byAddress pairs the devices that have the same address and model.
func (p *pairing) byAddress() {
	p.pair(func(device Device) string { return device.Address + " " + device.Model }, func(device Device) bool { return device.Address != "" })
}

// byModel pairs the remaining devices of each model in order. Addresses change when a
// card moves to another slot, when firmware numbers the buses differently, and when a cloud restarts a machine.
func (p *pairing) byModel() {
	p.pair(func(device Device) string { return device.Model }, func(device Device) bool { return device.Model != "" })
}

func (p *pairing) pair(keyOf func(Device) string, eligible func(Device) bool) {
	free := map[string][]int{}
	for j, device := range p.later {
		if !p.taken[j] {
			key := keyOf(device)
			free[key] = append(free[key], j)
		}
	}
	for i, device := range p.earlier {
		if key := keyOf(device); p.partner[i] == unpaired && len(free[key]) > 0 && eligible(device) {
			p.partner[i], free[key] = free[key][0], free[key][1:]
			p.taken[p.partner[i]] = true
		}
	}
}
