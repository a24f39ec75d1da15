package node

import (
	"bytes"
	"slices"
	"strings"
	"time"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// rebindWait is how long a published NIC may have no driver. Binding it to vfio-pci starts
// with unbinding its own driver, and a scan can fall between the two steps.
const rebindWait = 30 * time.Second

// publishedDevice is a device that a pool has published and that is still on the bus.
type publishedDevice struct {
	// position is its place in the record and in the annotation.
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

// handedOver returns the sorted indexes of the published NICs that a pod or a userspace driver has taken from the host.
func (e *Evaluation) handedOver(rule *Rule, present map[int]publishedDevice) []int {
	var indexes []int
	for i, was := range present {
		device := e.Machine.Devices[i]
		leftHost := e.Machine.CountInterfaces(i) < was.profile.Interfaces || was.profile.KernelDriver && !hasKernelDriver(device)
		if leftHost && machine.Responds(device) && (device.GetDriver() != "" || e.mayBeRebinding(rule, device)) {
			indexes = append(indexes, i)
		}
	}
	slices.Sort(indexes)
	return indexes
}

// mayBeRebinding reports whether a NIC with no driver is still within rebindWait.
// As with a gate's waits, a preview shows what happens once it has run out.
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

// profile describes one of the machine's devices, keeping whatever an earlier profile of it had.
func (e *Evaluation) profile(i int, earlier ownership.Profile) ownership.Profile {
	device := e.Machine.Devices[i]
	profile := ownership.Profile{Model: machine.Model(device), Interfaces: max(e.Machine.CountInterfaces(i), earlier.Interfaces)}
	profile.KernelDriver = device.GetNic() != nil && profile.Interfaces == 0 && (earlier.KernelDriver || hasKernelDriver(device))
	return profile
}

// hasKernelDriver is false under vfio-pci and its variants, such as mlx5_vfio_pci, and under uio_pci_generic and igb_uio.
func hasKernelDriver(device *pb.Device) bool {
	driver := device.GetDriver()
	return driver != "" && !strings.Contains(driver, "vfio") && !strings.Contains(driver, "uio")
}

// inferInterfaces is for a record of release 0.2.0, which has no profiles. That release published only
// what matched as it stood. So a NIC with no interface had one if it no longer matches, or if its entry would change.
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
	// An expression that fails now, and did not then, has also lost an interface that it read.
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
