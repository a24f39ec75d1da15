package node

import (
	"encoding/json"
	"fmt"
	"slices"
)

// annotationEntry is the default form of one device in a pool's annotation. An annotationExpression replaces it.
type annotationEntry struct {
	PCIAddress string   `json:"pciAddress"`
	Interface  string   `json:"interface,omitempty"`
	MAC        string   `json:"mac,omitempty"`
	Addresses  []string `json:"addresses,omitempty"`
}

// annotationText returns the annotation's text. A NIC that was handed over keeps the entry that it had, if it had one.
func (r *pool) annotationText(e *Evaluation, from deviceSelection) ([]byte, error) {
	if len(from.handedOver) == 0 {
		return r.describe(e, from.chosen)
	}
	earlier := e.Node.annotationEntries(from.published)
	if earlier == nil {
		list, err := r.describe(e, from.chosen)
		if err != nil {
			return nil, fmt.Errorf("%w; there is no earlier entry for the NICs that were handed over", err)
		}
		return list, nil
	}
	entries, err := r.describeEach(e, slices.DeleteFunc(slices.Clone(from.chosen), func(i int) bool { return slices.Contains(from.handedOver, i) }))
	if err != nil {
		return nil, err
	}
	for _, i := range from.handedOver {
		entries = slices.Insert(entries, slices.Index(from.chosen, i), earlier[from.present[i].position])
	}
	return json.Marshal(entries)
}

// describeEach is like describe, but returns the entries separately.
func (r *pool) describeEach(e *Evaluation, devices []int) (entries []json.RawMessage, err error) {
	list, err := r.describe(e, devices)
	if err == nil {
		err = json.Unmarshal(list, &entries)
	}
	return entries, err
}

// describe returns a JSON list that describes the given devices as the host sees them now.
func (r *pool) describe(e *Evaluation, devices []int) ([]byte, error) {
	if r.annotationExpr != nil {
		values, err := r.annotationExpr.Map(&e.input, devices)
		if err != nil {
			return nil, err
		}
		// encoding/json sorts keys and, unlike protojson, never varies its spacing, so the same devices always give the
		// same text.
		return json.Marshal(values.AsSlice())
	}
	entries := make([]annotationEntry, len(devices))
	for n, i := range devices {
		device := e.Machine.Devices[i]
		entries[n].PCIAddress = device.GetPciAddress()
		if interfaces := device.GetNic().GetInterfaces(); len(interfaces) > 0 {
			entries[n].Interface = interfaces[0].GetName()
			entries[n].MAC, entries[n].Addresses = e.Machine.InterfaceAddresses(i, 0)
		}
	}
	return json.Marshal(entries)
}
