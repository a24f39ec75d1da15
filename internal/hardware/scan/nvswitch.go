package scan

import "slices"

// managementRate is the rate, in Gb/s, of the ports through which NVSwitches are managed.
const managementRate = 100

var managementModels = []model{{vendorMellanox, "1021"}, {vendorMellanox, "1023"}} // ConnectX-7 and -8

// findManagementFunctions changes the kind of the functions through which an HGX B200 or B300 manages its NVSwitches.
//
// They have the ids of the fabric's adapters, and the mark that NVIDIA's tools go by is in the VPD, which needs root.
// But they are four InfiniBand functions in one slot, where no card has more than two, and their ports are slow. What is
// decided about a slot is remembered, so that a lost function, driver or GPU does not change it.
func (p *pass) findManagementFunctions(readings []*reading) {
	hasGPU := slices.ContainsFunc(readings, func(r *reading) bool { return r.kind == gpu && r.vendor == vendorNVIDIA })
	slots := map[string][]*reading{}
	for _, r := range readings {
		if r.class == classIBNetwork && r.physfn == "" && slices.Contains(managementModels, r.model) {
			slots[r.slot()] = append(slots[r.slot()], r)
		}
	}
	for slot, functions := range slots {
		last := functions[len(functions)-1].address
		if slices.ContainsFunc(functions, hasFastPort) || last > slot+".3" {
			p.managementSlots[slot] = false
		} else if _, decided := p.managementSlots[slot]; !decided && hasGPU && last >= slot+".2" {
			p.managementSlots[slot] = true
		}
		if p.managementSlots[slot] {
			for _, r := range functions {
				r.kind = nvswitch
			}
		}
	}
}

func hasFastPort(r *reading) bool {
	if r.rdma.job.Done() {
		for _, port := range r.rdma.value.ports {
			if port.GetRateGbps() > managementRate {
				return true
			}
		}
	}
	return false
}
