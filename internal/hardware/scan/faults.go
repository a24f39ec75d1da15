package scan

import (
	"slices"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// findFaults makes the reads that depend on a device being alive and awake. It fills in the devices' versions, and
// returns the machine's faults.
func (p *pass) findFaults() []*nodemusterv1.Fault {
	p.remember()
	judged := slices.DeleteFunc(slices.Clone(p.readings), func(r *reading) bool { return !machine.IsPartOfMachine(r.device) })
	p.markIdlingLinks()

	var b batch
	for _, r := range p.readings {
		p.startVersions(&b, r)
	}
	for _, r := range judged {
		if r.isAwake() {
			p.startLinks(&b, r)
		}
	}
	if !p.once {
		p.startCounters(&b, judged)
	}
	p.runner.Run(b)

	for _, r := range p.readings {
		p.finishVersions(r)
	}
	if !p.once {
		p.finishCounters(judged)
	}
	faults := p.counters.Faults(p.now)
	for _, r := range judged {
		p.judgeState(r)
		faults = append(append(faults, r.memory.faults...), p.gaudiFaults(r)...)
	}
	return fault.Sorted(faults)
}

// judgeState updates the faults that last for as long as they are seen. A device that cannot be seen now, because it is
// asleep or a read failed, keeps those that it had.
func (p *pass) judgeState(r *reading) {
	switch {
	case isDead(r.device):
		r.memory.faults = []*nodemusterv1.Fault{fault.New(fault.NotResponding, 0, r.address, "reads of it give all ones")}
	case r.isAwake():
		faults, ok := p.judgeLinks(r)
		if !ok {
			faults = slices.DeleteFunc(r.memory.faults, func(f *nodemusterv1.Fault) bool { return fault.KeyOf(f).Code == fault.NotResponding })
		}
		r.memory.faults = faults
	}
}

// isAwake reports whether a device may be asked for more: it is not asleep or dead, and its health could be read.
func (r *reading) isAwake() bool {
	return r.health.job.Done() && !r.health.value.asleep && !r.health.errs.incomplete && !isDead(r.device)
}
