package scan

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

var (
	errChangingVFs = errors.New("virtual functions are being added or removed")
	errUnlinkedVF  = errors.New("a virtual function that is being added or removed")
)

// isUnlinkedVF reports whether a function is a virtual one that has no physfn link, and so would pass for a physical one.
// The kernel adds that link after the function, and removes it first. The removal then waits for as long as a program
// holds the function open.
func (p *pass) isUnlinkedVF(r *reading) bool {
	m := p.memories[r.address]
	return r.physfn == "" && (m != nil && m.virtual && m.model == r.model || r.health.job.Done() && r.health.value.virtual)
}

// startNumVFs adds the read of a physical function's count of virtual functions to the batch.
//
// A running kernel's sriov_numvfs is never read. That takes the device's lock, which a change of the count holds for as
// long as any program keeps a virtual function open. The read cannot be interrupted, so it would also keep this
// process from exiting.
func (p *pass) startNumVFs(b *batch, r *reading) {
	live, host := p.live, p.host
	var confirmed *int32
	if previous := p.previous[r.address].GetNic(); previous != nil {
		confirmed = previous.NumVfs
	}
	r.numVFs = submit(b, "sriov_numvfs", r.function, func(dir folder) *int32 {
		if live {
			return countVirtfnLinks(dir, host.reportingTo(dir), confirmed)
		}
		return parseNumber(dir.essential("sriov_numvfs"))
	})
}

// countVirtfnLinks counts a physical function's links to its virtual functions, or returns nil if they are changing.
// confirmed is what the previous scan found, if anything.
func countVirtfnLinks(dir folder, host *network, confirmed *int32) *int32 {
	names := dir.list()
	var count int32
	for _, name := range names {
		if strings.HasPrefix(name, "virtfn") {
			count++
		}
	}
	// The kernel removes the links from virtfn0 upwards.
	changing := count > 0 && !slices.Contains(names, "virtfn0")
	if !changing && (confirmed == nil || *confirmed != count) {
		if host == nil {
			// A driver that sets up a new function can hold netlink's lock for long. The next scan would take this count
			// for confirmed, so it is not reported.
			dir.recordIncomplete("sriov_numvfs", errNoAnswer)
			return nil
		}
		// The kernel sets its own count only after the last link has been added or removed.
		final, ok := askNumVFs(dir.sub("net"), host)
		changing = ok && final != count
	}
	if changing {
		dir.recordIncomplete("sriov_numvfs", errChangingVFs)
		return nil
	}
	return &count
}

// askNumVFs gets the kernel's count of virtual functions through one of the physical function's interfaces. It returns
// false if there is none in the probe's network namespace.
func askNumVFs(net folder, host *network) (int32, bool) {
	names, _ := net.names()
	for _, name := range names {
		index, err := strconv.Atoi(net.text(name + "/ifindex"))
		if err != nil {
			continue
		}
		if _, ours := host.nameOf(index); !ours {
			break
		}
		if count, err := sriov.LinkNumVFs(index); err == nil {
			return int32(count), true
		}
	}
	return 0, false
}

// finishNumVFs sets the count of virtual functions, unless the bus was listed with more or fewer of them.
func (p *pass) finishNumVFs(r *reading) {
	count, whole := r.numVFs.collect(r.dir)
	if whole && count != nil && !p.listsVFs(r.address, int(*count)) {
		r.dir.recordError("sriov_numvfs", errChangingVFs)
		whole = false
	}
	if !whole {
		r.markUnreadable(machine.FieldNumVFs)
		return
	}
	r.device.GetNic().NumVfs = count
}

// listsVFs reports whether the bus was listed with exactly this many virtual functions of a physical one.
func (p *pass) listsVFs(physfn string, count int) bool {
	if p.listedVFs[physfn] >= count {
		return p.listedVFs[physfn] == count
	}
	// The rest may be of another class, or have no ids. That is rare, so their links have not been read.
	for _, f := range p.bus.functions {
		if target, _ := f.dir.readLink("physfn"); target == physfn {
			count--
		}
	}
	return count == 0
}
