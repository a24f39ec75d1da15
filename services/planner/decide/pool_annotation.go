package decide

import (
	"encoding/json"
)

// listedDevice is an entry in a pool's annotation, unless an expression says otherwise.
type listedDevice struct {
	PCIAddress string   `json:"pciAddress"`
	Interface  string   `json:"interface,omitempty"`
	MAC        string   `json:"mac,omitempty"`
	Addresses  []string `json:"addresses,omitempty"`
}

func (r *pool) describe(p *pass, chosen []int) ([]byte, error) {
	if r.entry != nil {
		entries, err := r.entry.Map(&p.input, chosen)
		if err != nil {
			return nil, err
		}
		// Unlike protojson, this sorts keys and varies no spaces, so the same devices give the same text.
		return json.Marshal(entries.AsSlice())
	}
	entries := make([]listedDevice, len(chosen))
	for n, i := range chosen {
		device := p.Machine.Devices[i]
		entries[n].PCIAddress = device.GetPciAddress()
		if interfaces := device.GetNic().GetInterfaces(); len(interfaces) > 0 {
			entries[n].Interface = interfaces[0].GetName()
			entries[n].MAC, entries[n].Addresses = p.Machine.Identity(i, 0)
		}
	}
	return json.Marshal(entries)
}
