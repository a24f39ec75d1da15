package scan

import (
	"fmt"
	"iter"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// links yields the lower end of each link on the way to a device, nearest first: the device, and then the upstream port
// of each switch. The upper end is its parent, if it has one. The bus inside a switch is not a link.
func (n *node) links() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for lower := n; yield(lower) && lower.parent != nil && lower.parent.parent != nil; {
			lower = lower.parent.parent
		}
	}
}

// link is one PCIe link in the course of a scan.
type link struct {
	// ports is nil until a device that is awake needs the link, because reading a port may wake it.
	ports *result[linkPorts]
	// A GPU below the link may slow it down when idle, and some narrow it too.
	slowsWhenIdle, narrowsWhenIdle bool
}

// linkPorts is what the bridges at the ends of a link show.
type linkPorts struct {
	lower linkEnd // empty if the lower end is the device itself
	// slot is the most that the upper end allows, or empty if that is not known.
	slot linkEnd
}

// startLinks adds the reads of the ports above a device to the batch.
func (p *pass) startLinks(b *batch, r *reading) {
	for lower := range p.tree[r.address].links() {
		l := p.linkAt(lower)
		if l.ports != nil {
			continue
		}
		isPort, live, upper := lower.address != r.address, p.live, lower.parent
		if upper != nil && isEmulated(p.bus.find(upper.address).model) {
			upper = nil
		}
		l.ports = submit(b, "link", function{address: lower.address, dir: lower.folder(nil)}, func(dir folder) (found linkPorts) {
			if isPort {
				found.lower = readLinkEnd(dir, dir.number("current_link_width"))
			}
			if upper != nil {
				found.slot = readSlot(upper.folder(dir.errs), live)
			}
			return found
		})
	}
}

// readSlot reads the limits of the port at the upper end of a link.
func readSlot(dir folder, live bool) linkEnd {
	slot := readLinkEnd(dir, nil)
	switch {
	case slot.maxWidth > 0:
		return slot
	case !live && !dir.has("max_link_width"):
		// The copy has left out the port's files, so the lower end is judged by its own limits.
		return linkEnd{maxSpeed: 1e9, maxWidth: maxLanes}
	default:
		return linkEnd{}
	}
}

func (p *pass) linkAt(lower *node) *link {
	if p.links[lower] == nil {
		p.links[lower] = &link{}
	}
	return p.links[lower]
}

// markIdlingLinks marks the links that a GPU may slow down or narrow.
func (p *pass) markIdlingLinks() {
	for _, r := range p.readings {
		if r.kind == gpu {
			for lower := range p.tree[r.address].links() {
				l := p.linkAt(lower)
				l.slowsWhenIdle, l.narrowsWhenIdle = true, l.narrowsWhenIdle || narrowsWhenIdle(r.function)
			}
		}
	}
}

// judgeLinks returns the faults of the links on the way to a device: for each code, that of the nearest link. ok is
// false if a port did not answer.
func (p *pass) judgeLinks(r *reading) (faults []*nodemusterv1.Fault, ok bool) {
	narrow, slow := false, false
	for lower := range p.tree[r.address].links() {
		l := p.links[lower]
		ports, _ := l.ports.collect(lower.folder(p.sys.errs))
		if !l.ports.job.Done() {
			return nil, false
		}
		end, name := ports.lower, "the link to "+lower.address+" above it"
		if lower.address == r.address {
			end, name = r.health.value.link, fault.OwnLink
		}
		want := linkEnd{speed: min(end.maxSpeed, ports.slot.maxSpeed), width: min(end.maxWidth, ports.slot.maxWidth)}
		if ports.slot == (linkEnd{}) {
			// An x16 card is healthy in an x8 slot, so with an unknown slot only a fall is a fault.
			best := r.memory.bestLinks[lower.address]
			want = linkEnd{speed: max(best.speed, end.speed), width: max(best.width, end.width)}
			r.memory.bestLinks[lower.address] = want
		}
		if !narrow && !l.narrowsWhenIdle && end.width > 0 && end.width < want.width {
			narrow = true
			faults = append(faults, fault.New(fault.PcieLinkNarrow, 0, r.address, fmt.Sprintf("%s runs at x%d instead of x%d", name, end.width, want.width)))
		}
		if !slow && !l.slowsWhenIdle && end.speed > 0 && end.speed < want.speed {
			slow = true
			faults = append(faults, fault.New(fault.PcieLinkSlow, 0, r.address, fmt.Sprintf("%s runs at %g GT/s instead of %g GT/s", name, end.speed, want.speed)))
		}
	}
	return faults, true
}
