package baseline

import (
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// Comparison is how a report stands against a baseline. It is immutable.
type Comparison struct {
	// Raised is the baseline with the report's devices added to it.
	Raised Baseline
	// Missing has the devices that have vanished or do not respond. One that has vanished has only its address, ids and kind.
	Missing []*pb.Device
	// Unreadable and HandedOver have the addresses of the devices that cannot be seen in full, for those two reasons.
	Unreadable, HandedOver []string

	// worse has each part that is not as good as it once was, and each device that has such a part.
	worse map[Part]bool
	// best has the profile of each device that the report lists, by address.
	best map[string]Profile
	// unidentified has a guess at each function whose ids could not be read. vanished has the devices that have left the bus.
	unidentified, vanished []Device
}

// Part is a device, or one of its RDMA ports or interfaces. Those are given by their position, counted from 1.
type Part struct {
	Address         string
	Port, Interface int
}

// HasLoss reports whether any device has vanished, stopped responding, or lost its driver, a link or some of a link's
// rate. Each is judged on its own, so that no gain hides a loss.
func (c *Comparison) HasLoss() bool { return len(c.worse) > 0 }

// HasLossBesides is HasLoss for the devices that the function does not excuse, given their addresses.
func (c *Comparison) HasLossBesides(isExcused func(address string) bool) bool {
	for part := range c.worse {
		if !isExcused(part.Address) {
			return true
		}
	}
	return false
}

// IsWorse reports whether a part is not as good as it once was.
func (c *Comparison) IsWorse(p Part) bool { return c.worse[p] }

// Unseen returns the part of the baseline that the report could not confirm. An acceptance keeps that, because a NIC
// which a pod holds would otherwise lose the ports that checks count on.
func (c *Comparison) Unseen() Baseline {
	return New(slices.DeleteFunc(slices.Clone(c.Raised.Devices()), func(device Device) bool {
		return !slices.Contains(c.HandedOver, device.Address) && !slices.Contains(c.Unreadable, device.Address)
	}))
}

type comparisonKey struct {
	shape machine.ID
	bus   part.Digest
}

// maxComparisons is how many results a baseline keeps. It is more than the states that a fleet's machines are usually in.
const maxComparisons = 32

// Compare compares a report with the baseline. The report must list the bus.
func (b Baseline) Compare(m *machine.Machine) *Comparison {
	l, key := b.list(), comparisonKey{m.CoarseID, m.Parts.DigestOf(part.PCI)}
	l.mu.RLock()
	known := l.comparisons[key]
	l.mu.RUnlock()
	if known != nil {
		return known
	}
	c := compare(l.devices, m)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.comparisons == nil || len(l.comparisons) >= maxComparisons {
		l.comparisons = map[comparisonKey]*Comparison{}
	}
	l.comparisons[key] = c
	return c
}

func compare(earlier []Device, m *machine.Machine) *Comparison {
	c := &Comparison{worse: map[Part]bool{}, best: map[string]Profile{}}
	var raised []Device
	for _, device := range m.Devices {
		if machine.IsPartOfMachine(device) {
			raised = append(raised, Device{device.GetPciAddress(), profileOf(device)})
		}
	}
	earlier, kept := c.setAsideUnlisted(earlier, m, raised)

	p := newPairing(earlier, raised)
	p.byAddress()
	p.byModel()
	was := make([]Profile, len(raised))
	var unplaced []Device
	for i, device := range earlier {
		switch j := p.partner[i]; {
		case j != unpaired:
			was[j] = device.Profile
		case device.Address == "":
			unplaced = append(unplaced, device)
		default:
			c.vanished = append(c.vanished, device)
		}
	}
	for j, now := range raised {
		raised[j].Profile = c.judge(m.Device(now.Address), was[j], now.Profile)
		c.best[now.Address] = raised[j].Profile
	}
	kept = append(kept, c.judgeUnplaced(unplaced, m, raised)...)
	for _, device := range c.vanished {
		c.Missing, c.worse[Part{Address: device.Address}] = append(c.Missing, device.device()), true
	}
	c.Raised = New(slices.Concat(raised, kept, c.vanished))
	c.noteUnseen(m)
	return c
}

// judge notes what a device has lost, and returns its new best.
func (c *Comparison) judge(device *pb.Device, was, now Profile) Profile {
	bonded := slices.ContainsFunc(device.GetNic().GetInterfaces(), func(iface *pb.Interface) bool { return iface.GetBond() != "" })
	if bonded && len(now.Ports) == 0 && len(device.GetUnknown()) == 0 && !strings.HasSuffix(device.GetPciAddress(), ".0") {
		was.Ports = nil // Under RoCE bonding, function 0 takes over the ports of the card's other functions.
	}
	best, whole := was.best(now), Part{Address: device.GetPciAddress()}
	known := func(field string) bool { return !slices.Contains(device.GetUnknown(), field) }
	if !machine.Responds(device) && !was.Unresponsive {
		c.Missing, c.worse[whole] = append(c.Missing, device), true
	}
	if best.Driver != "" && now.Driver == "" && known(machine.FieldDriver) {
		c.worse[whole] = true
	}
	if known(machine.FieldRDMAPorts) {
		for _, i := range worseLinks(best.Ports, now.Ports) {
			c.worse[whole], c.worse[Part{Address: whole.Address, Port: i + 1}] = true, true
		}
	}
	if known(machine.FieldInterfaces) {
		for _, i := range worseLinks(best.Interfaces, now.Interfaces) {
			c.worse[whole], c.worse[Part{Address: whole.Address, Interface: i + 1}] = true, true
		}
	}
	return best
}

// noteUnseen lists the devices that cannot be seen in full.
func (c *Comparison) noteUnseen(m *machine.Machine) {
	for _, device := range m.Devices {
		address := device.GetPciAddress()
		if machine.IsUnreadable(device) {
			c.Unreadable = append(c.Unreadable, address)
		}
		// A NIC that has only ever been seen under a userspace driver has no links that a rule could be counting on.
		best := c.best[address]
		if device.GetNic().GetHandedOver() && device.GetPhysfn() == "" &&
			(!machine.IsUserspaceDriver(device.GetDriver()) || len(best.Interfaces)+len(best.Ports) > 0) {
			c.HandedOver = append(c.HandedOver, address)
		}
	}
	for _, device := range c.unidentified {
		c.Unreadable = append(c.Unreadable, device.Address)
	}
	slices.Sort(c.Unreadable)
	c.Unreadable = slices.Compact(c.Unreadable)
}
