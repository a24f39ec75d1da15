package model

import "slices"

// The expressions of the histories of faults. The first two also serve as the label's.
const (
	twoDrivers   = "size(gpus.filter(g, g.driver == 'nvidia')) >= 2"
	twoFastPorts = "size(nics.map(n, n.nic.rdmaPorts).flatten().filter(p, p.active && p.rateGbps >= 400)) >= 2"
	gpusWork     = "gpus.all(g, g.driver != '' && (g.responding || !has(g.responding)))"
	portsUp      = "nics.all(n, n.pciAddress == '" + spareAddress + "' || n.nic.rdmaPorts.all(p, p.active))"
	noFaults     = "!faults.exists(f, f.severity in ['Fatal', 'Degraded'])"
)

// part is a device as an expression sees it. Its faults are those that are known, and its ports are given by their rates.
type part struct {
	gone, missing, unbound, dead, xid bool
	ports                             []int
}

// picture is a machine with something assumed of each device that cannot be seen.
type picture [deviceCount]part

// satisfies says what each expression means, without CEL.
func (p picture) satisfies(expression string) bool {
	var drivers, fastPorts int
	var brokenGPU, downPort, missing, fault bool
	for i, d := range p {
		if missing, fault = missing || d.missing || d.dead, fault || d.xid || d.dead; d.gone {
			continue
		}
		if isGPU(i) {
			drivers, brokenGPU = drivers+either(d.unbound, 0, 1), brokenGPU || d.unbound || d.dead
		}
		for _, rate := range d.ports {
			fastPorts, downPort = fastPorts+either(rate == fullRate, 1, 0), downPort || rate == portDown && i != spareNIC
		}
	}
	return map[string]bool{
		twoDrivers: drivers >= 2, twoFastPorts: fastPorts >= 2, gpusWork: !brokenGPU, portsUp: !downPort, noneMissing: !missing, noFaults: !fault,
	}[expression]
}

// seen is what is remembered of a device: that the machine had it, that it had a driver, and the best rate of its port if that was ever visible.
type seen struct {
	present, driver bool
	ports           []int
}

// knowledge is what the reports so far have told of one machine.
type knowledge struct {
	*server

	// A planner may remember all of atMost. It must remember atLeast, which was reported while a gate selected the node.
	atLeast, atMost [deviceCount]seen
	knownDead       [deviceCount]bool
	// logFrom is the first line that was new when the log was first read in this boot. Lines up to acceptedLine are accepted.
	logFrom, acceptedLine uint64
	fatalXid              bool
}

func newKnowledge(s *server) knowledge { return knowledge{server: s, logFrom: s.firstNewLine} }

// takeReportIn notes what the probe is reporting now.
func (k *knowledge) takeReportIn() {
	k.raise(&k.atMost)
	// A fault goes with its device only once a scan has read everything.
	complete := !slices.ContainsFunc(k.devices[:], func(d device) bool { return d.unreadable && !d.gone })
	for i, d := range k.devices {
		if either(d.gone, complete, !d.unreadable && (!d.asleep || d.sawDead)) {
			k.knownDead[i] = d.sawDead
		}
	}
	k.fatalXid = k.fatalXid || k.xid >= k.logFrom && k.xid > k.acceptedLine
}

func (k *knowledge) raise(memory *[deviceCount]seen) {
	for i, d := range k.devices {
		memory[i].present = memory[i].present || !d.gone
		memory[i].driver = memory[i].driver || !d.gone && !d.unreadable && !d.unbound
		if ports := k.visible(i).ports; ports != nil {
			memory[i].ports = []int{slices.Max(slices.Concat(ports, memory[i].ports))}
		}
	}
}

// visible is a device as far as it can be seen. An unreadable GPU is given its driver, and a hidden NIC no port.
func (k *knowledge) visible(i int) part {
	d := k.devices[i]
	p := part{gone: d.gone, unbound: d.unbound && !d.unreadable, dead: k.knownDead[i], xid: i == gpu0 && k.fatalXid}
	if !isGPU(i) && !d.gone && !d.unbound && !d.unreadable && !d.isHeld() {
		p.ports = []int{d.rate}
	}
	return p
}

// guess is what to assume of a device that cannot be seen.
type guess int

const (
	invisible guess = iota
	broken
	// The next two are the least and the most that a planner can take the device's best to be.
	leastBest
	mostBest
	perfect
)

// picture guesses at the unreadable device, and at those that pods hold. Devices count as missing from the given memory.
func (k *knowledge) picture(unreadable, held guess, memory [deviceCount]seen) (p picture) {
	for i, d := range k.devices {
		p[i] = k.visible(i)
		if p[i].missing = d.gone && memory[i].present; d.gone || !d.unreadable && !d.isHeld() {
			continue
		}
		switch g := either(d.unreadable, unreadable, held); {
		case g == invisible:
		case isGPU(i):
			p[i].unbound = g == broken
		case g == leastBest && k.atMost[i].ports == nil: // It may be as good as any other of its model.
			p[i].ports = []int{slices.Max(slices.Concat([]int{portDown}, k.atLeast[nic0].ports, k.atLeast[nic1].ports, k.atLeast[spareNIC].ports))}
		case g == broken, g == leastBest && k.atLeast[i].ports == nil:
			p[i].ports = []int{portDown}
		case k.atLeast[i].ports == nil: // Nothing says that it has only one port.
			p[i].ports = []int{fullRate, fullRate}
		default:
			p[i].ports = map[guess][]int{leastBest: k.atLeast[i].ports, mostBest: k.atMost[i].ports, perfect: {fullRate}}[g]
		}
	}
	return p
}

// outcome has each result that a planner may reach. It has several where that depends on what the planner remembers.
type outcome struct{ mayPass, mayFail, mayBeUnknown bool }

func (o outcome) surelyPasses() bool { return !o.mayFail && !o.mayBeUnknown }
func (o outcome) surelyFails() bool  { return !o.mayPass && !o.mayBeUnknown }

// evaluate lets an expression pass only if it would with the unreadable device broken, and fail only if it would with that
// device at its best. A NIC that a pod holds is not lost, so it may count as it was.
func (k *knowledge) evaluate(expression string) outcome {
	holds := func(unreadable, held guess, memory [deviceCount]seen) bool {
		return k.picture(unreadable, invisible, memory).satisfies(expression) || k.picture(unreadable, held, memory).satisfies(expression)
	}
	hidden, nameless := false, false
	for i, d := range k.devices {
		hidden = hidden || d.unreadable && !d.gone || d.isHeld() && k.atLeast[i].ports == nil
		// There is no guess at a driver's name until some GPU has been seen with one, so a count of that name has no result.
		nameless = nameless || expression == twoDrivers && isGPU(i) && d.unreadable && !d.gone && !k.atLeast[gpu0].driver && !k.atLeast[gpu1].driver
	}
	return outcome{
		mayPass:      holds(broken, mostBest, k.atLeast),
		mayFail:      !holds(leastBest, leastBest, k.atMost),
		mayBeUnknown: nameless || hidden && !holds(broken, leastBest, k.atLeast) && holds(perfect, mostBest, k.atMost),
	}
}

// evaluateAll is for a gate's checks. A known failure of one beats another that is unknown.
func (k *knowledge) evaluateAll(checks []string) outcome {
	all, surelyFails := outcome{mayPass: true}, false
	for _, check := range checks {
		o := k.evaluate(check)
		all, surelyFails = outcome{all.mayPass && o.mayPass, all.mayFail || o.mayFail, all.mayBeUnknown || o.mayBeUnknown}, surelyFails || o.surelyFails()
	}
	all.mayBeUnknown = all.mayBeUnknown && !surelyFails
	return all
}
