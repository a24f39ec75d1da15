package outlier

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// deviceProfile is the readings of all of a machine's devices.
type deviceProfile struct {
	readings map[property]reading
	// countable is false if the probe could not identify something on the bus, which may be the device that seems absent.
	countable bool
}

// deviceProfiles makes one deviceProfile for all machines whose devices have the same readings. Machines share their
// shapes, and shapes share their devices, so each of those is read only once.
type deviceProfiles struct {
	byShape map[shapeKey]*deviceProfile
	// byKinds is keyed by the sorted kinds of a machine's devices. Shapes that differ only in addresses or names meet here.
	byKinds map[string]*deviceProfile

	// A device's kind is an index into observations. Devices of one kind have the same observations.
	kindOfDevice map[*pb.Device]uint32
	kindOfText   map[string]uint32
	observations [][]observation

	// subjectNames has the words for each subject of a property.
	subjectNames map[string]string
}

type shapeKey struct {
	shape     *machine.Shape
	countable bool
}

func newDeviceProfiles() *deviceProfiles {
	return &deviceProfiles{
		byShape: map[shapeKey]*deviceProfile{}, byKinds: map[string]*deviceProfile{},
		kindOfDevice: map[*pb.Device]uint32{}, kindOfText: map[string]uint32{}, subjectNames: map[string]string{},
	}
}

func (p *deviceProfiles) of(m *machine.Machine) *deviceProfile {
	unidentified := func(f *pb.PciFunction) bool {
		return f.GetVendorId() == "" || f.GetDeviceId() == "" || f.GetPciClass() == ""
	}
	shape := shapeKey{m.Shape, m.Complete || !slices.ContainsFunc(m.Parts.Functions(), unidentified)}
	if known := p.byShape[shape]; known != nil {
		return known
	}
	kinds := make([]uint32, len(m.Devices))
	for i, device := range m.Devices {
		kinds[i] = p.kindOf(device)
	}
	slices.Sort(kinds)
	key := strconv.AppendBool(nil, shape.countable)
	for _, kind := range kinds {
		key = binary.LittleEndian.AppendUint32(key, kind)
	}
	made := p.byKinds[string(key)]
	if made == nil {
		made = &deviceProfile{p.read(kinds), shape.countable}
		p.byKinds[string(key)] = made
	}
	p.byShape[shape] = made
	return made
}

func (p *deviceProfiles) kindOf(device *pb.Device) uint32 {
	kind, known := p.kindOfDevice[device]
	if known {
		return kind
	}
	if model := machine.Model(device); p.subjectNames[model] == "" || device.GetProductName() != "" {
		p.subjectNames[model] = describe(device)
	}
	seen := observe(device)
	text := textOf(seen)
	if kind, known = p.kindOfText[text]; !known {
		kind = uint32(len(p.observations))
		p.kindOfText[text], p.observations = kind, append(p.observations, seen)
	}
	p.kindOfDevice[device] = kind
	return kind
}

// textOf returns a text that is the same only for the same observations.
func textOf(seen []observation) string {
	var text []byte
	for _, o := range seen {
		text = fmt.Appendf(text, "%d%q%q", o.attribute, o.subject, o.value)
	}
	return string(text)
}

func (p *deviceProfiles) read(kinds []uint32) map[property]reading {
	tallies := map[property]map[string]int{}
	for _, kind := range kinds {
		for _, o := range p.observations[kind] {
			if tallies[o.property] == nil {
				tallies[o.property] = map[string]int{}
			}
			tallies[o.property][o.value]++
		}
	}
	readings := make(map[property]reading, len(tallies))
	for of, devices := range tallies {
		if of.attribute == count {
			readings[of] = reading{text: strconv.Itoa(devices[present])}
		} else {
			readings[of] = readingOf(devices)
		}
	}
	return readings
}
