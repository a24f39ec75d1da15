package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// aerSettle is how long the kernel is given to count an error on its source, which it does after the root port.
const aerSettle = 20 * time.Millisecond

// aerSeverity names the counters of one severity of uncorrectable PCIe error. The kernel keeps them in memory.
type aerSeverity struct{ word, own, total, rootPort string }

var aerSeverities = []aerSeverity{
	{"fatal", "aer_dev_fatal", "TOTAL_ERR_FATAL", "aer_rootport_total_err_fatal"},
	{"non-fatal", "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL", "aer_rootport_total_err_nonfatal"},
}

// aerCounter is one file of one function.
type aerCounter struct{ address, file string }

type aerCounts map[aerCounter]uint64

// countPCIeErrors finds the PCIe errors that are new since the last scan, and the devices that they count against.
func (p *pass) countPCIeErrors(devices []*reading) {
	nodes := p.sharingRootPorts(devices)
	counts := readAER(nodes, p.sys.errs)
	if len(counts.since(p.aer)) > 0 {
		time.Sleep(aerSettle)
		counts = readAER(nodes, &scanErrors{})
	}
	rises := counts.since(p.aer)
	if p.aer = counts; len(rises) == 0 {
		return
	}
	for _, severity := range aerSeverities {
		// A port also hears of the errors below it. If a function there has counted one, the port blames no other.
		explained := map[*node]bool{}
		for _, n := range nodes {
			for port := n.parent; port != nil && rises[aerCounter{n.address, severity.own}] > 0; port = port.parent {
				explained[port] = true
			}
		}
		for _, r := range devices {
			for n := p.tree[r.address]; n != nil && !explained[n]; n = n.parent {
				amount := max(rises[aerCounter{n.address, severity.own}], rises[aerCounter{n.address, severity.rootPort}])
				if amount == 0 {
					continue
				}
				who := "it"
				if n.address != r.address {
					who = "the port " + n.address + " above it"
				}
				p.counters.Blame(r.address, severity.own, fmt.Sprintf("%s counted a %s PCIe error", who, severity.word), amount, p.now)
				break
			}
		}
	}
}

// sharingRootPorts returns the devices, their root ports and everything else below those.
//
// The root ports come last. Their totals may then be ahead of the other counters and never behind, so an error that was
// counted on its source in one scan cannot show as an unexplained one in the next.
func (p *pass) sharingRootPorts(devices []*reading) []*node {
	tops := map[*node]bool{}
	for _, r := range devices {
		tops[p.tree[r.address].top()] = true
	}
	var below, last []*node
	for _, n := range p.tree {
		switch {
		case tops[n]:
			last = append(last, n)
		case n.parent != nil && tops[n.top()]:
			below = append(below, n)
		}
	}
	byAddress := func(a, b *node) int { return cmp.Compare(a.address, b.address) }
	slices.SortFunc(below, byAddress)
	slices.SortFunc(last, byAddress)
	return append(below, last...)
}

func readAER(nodes []*node, errs *scanErrors) aerCounts {
	counts := aerCounts{}
	for _, n := range nodes {
		dir := n.folder(errs)
		for _, severity := range aerSeverities {
			// The names of the single errors vary between kernels, so only the total is used.
			if count := parseCount(valueAfter(dir.page(severity.own), severity.total)); count != nil {
				counts[aerCounter{n.address, severity.own}] = *count
			}
			if n.parent != nil || !n.isBridge {
				continue
			}
			if count := parseCount(dir.text(severity.rootPort)); count != nil {
				counts[aerCounter{n.address, severity.rootPort}] = *count
			}
		}
	}
	return counts
}

// since returns the counters that have risen, and by how much.
func (c aerCounts) since(before aerCounts) aerCounts {
	rises := aerCounts{}
	for counter, count := range c {
		if old, known := before[counter]; known && count > old {
			rises[counter] = count - old
		}
	}
	return rises
}

// valueAfter returns the rest of the first line that starts with a label.
func valueAfter(text, label string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, label); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
