package node

import (
	"bytes"
	"slices"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// rebindWait is how long a published NIC with no driver still counts as handed over. Binding a NIC to vfio-pci starts
// with unbinding its own driver, and a scan can fall between the two steps.
const rebindWait = 30 * time.Second

// publishedDevice is a device that a pool has published and that is still on the bus.
type publishedDevice struct {
	// position is the device's index in the record's list, and in the annotation.
	position int
	profile  ownership.Profile
}

// stillPresent finds a pool's published devices, keyed by their index in the machine.
// A device of another model at the same address is not the one that was published.
func (e *Evaluation) stillPresent(published ownership.Pool) map[int]publishedDevice {
	present := make(map[int]publishedDevice, len(published.Devices))
	for n, address := range published.Devices {
		i, found := e.Machine.Index(address)
		if profile := published.Profile(n); found && (profile.Model == "" || profile.Model == machine.Model(e.Machine.Devices[i])) {
			present[i] = publishedDevice{n, profile}
		}
	}
	return present
}

// handedOver returns the sorted indexes of the published NICs that are "handed over": a pod has moved their interfaces
// into its network namespace, or they are bound to a userspace driver. Such a NIC looks different from the host, but it
// is in use and must stay published.
func (e *Evaluation) handedOver(rule *Rule, present map[int]publishedDevice) []int {
	var indexes []int
	for i, was := range present {
		device := e.Machine.Devices[i]
		leftHost := e.Machine.CountInterfaces(i) < was.profile.Interfaces || was.profile.KernelDriver && (!hasKernelDriver(device) || device.GetNic().GetHandedOver())
		if leftHost && !e.isBoundOnPurpose(device) && machine.Responds(device) && (device.GetDriver() != "" || e.mayBeRebinding(rule, device)) {
			indexes = append(indexes, i)
		}
	}
	slices.Sort(indexes)
	return indexes
}

// mayBeRebinding reports whether a NIC has been without a driver for less than rebindWait. Dry runs and previews skip
// this wait, as they skip a gate's.
func (e *Evaluation) mayBeRebinding(rule *Rule, device *pb.Device) bool {
	if rule.DryRun || e.SkipWaits {
		return false
	}
	since, seen := e.Memory.unbound[device.GetPciAddress()]
	if !seen {
		since = e.now
	}
	e.decision.Memory.unbound = withEntry(e.decision.Memory.unbound, device.GetPciAddress(), since)
	end := since.Add(rebindWait)
	if e.now.Before(end) {
		e.wakeAt(end)
	}
	return e.now.Before(end)
}

// profile returns the Profile to record for one device. It keeps the interfaces and the kernel driver of the earlier
// profile, because comparing with those is how a handover is detected.
func (e *Evaluation) profile(i int, earlier ownership.Profile) ownership.Profile {
	device := e.Machine.Devices[i]
	profile := ownership.Profile{Model: machine.Model(device), Interfaces: max(e.Machine.CountInterfaces(i), earlier.Interfaces)}
	profile.KernelDriver = device.GetNic() != nil && profile.Interfaces == 0 && (earlier.KernelDriver || hasKernelDriver(device))
	return profile
}

func hasKernelDriver(device *pb.Device) bool {
	return device.GetDriver() != "" && !machine.IsUserspaceDriver(device.GetDriver())
}

// inferInterfaces guesses the profiles for a record written by release 0.2.0, which stored none. That release published
// a NIC only while it matched the pool's expression. So a NIC that has no interface now must have had one if it no
// longer matches, or if its entry in the annotation would now be different.
func (r *pool) inferInterfaces(e *Evaluation, published ownership.Pool, present map[int]publishedDevice) {
	var bare []int
	for i := range present {
		if nic := e.Machine.Devices[i].GetNic(); nic != nil && len(nic.GetInterfaces()) == 0 {
			bare = append(bare, i)
		}
	}
	if len(bare) == 0 {
		return
	}
	// The errors are evidence too: an expression that worked then and fails now was reading an interface that has gone.
	matching, _ := r.selectExpr.Select(&e.input)
	fresh, err := r.describeEach(e, bare)
	earlier := e.Node.annotationEntries(published)
	for n, i := range bare {
		position := present[i].position
		if !slices.Contains(matching, i) || earlier != nil && (err != nil || !bytes.Equal(fresh[n], earlier[position])) {
			present[i] = publishedDevice{position, ownership.Profile{Interfaces: 1}}
		}
	}
}
