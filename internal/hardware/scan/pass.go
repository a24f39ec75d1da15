package scan

import (
	"path/filepath"
	"slices"
	"time"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
)

// pass is one reading of the bus and of every device on it.
type pass struct {
	*Scanner
	now       time.Time
	sys, proc folder
	bus       bus
	// host is nil in a copy of sysfs, and when netlink does not answer.
	host *network
	// hostUnknown is true if the routes or the addresses could not be listed.
	hostUnknown bool
	// listedVFs counts the virtual functions among the devices, by the address of their physical function.
	listedVFs map[string]int
	readings  []*reading // sorted by address

	links          map[*node]*link // by their lower ends
	driverVersions map[string]string
}

func (s *Scanner) newPass() *pass {
	sys := folder{path: filepath.Join(s.sysroot, "sys"), subject: "sys", errs: &scanErrors{}}
	return &pass{
		Scanner: s, now: time.Now(), sys: sys, proc: s.procFolder(sys.errs),
		listedVFs: map[string]int{}, links: map[*node]*link{}, driverVersions: map[string]string{},
	}
}

// readDevices makes a pass.
func (s *Scanner) readDevices() *pass {
	p := s.newPass()
	if s.live {
		p.readHost()
	}
	p.bus = s.readBus(p.sys)
	var b batch
	for _, f := range p.bus.functions {
		if kind := p.bus.classify(f); kind != other {
			r := p.startDevice(&b, f, kind)
			p.readings = append(p.readings, r)
			p.listedVFs[r.physfn]++
		}
	}
	s.runner.Run(b)
	p.findManagementFunctions(p.readings)
	p.readings = slices.DeleteFunc(p.readings, func(r *reading) bool {
		if p.isUnlinkedVF(r) {
			r.dir.recordIncomplete("", errUnlinkedVF)
			return true
		}
		vanished := !p.finishDevice(r)
		if vanished {
			p.bus.forgetIDs(r.address)
		}
		return vanished
	})
	slices.SortFunc(p.readings, func(a, b *reading) int { return topology.ByAddress(a.device, b.device) })
	return p
}

// readHost asks netlink for the addresses and the default route.
func (p *pass) readHost() {
	var b batch
	found := submit(&b, "netlink", function{dir: p.sys.sub("class/net")}, readNetwork)
	p.runner.Run(b)
	host, whole := found.collect(p.sys)
	if p.host, p.hostUnknown = host, !whole; !whole {
		p.sys.errs.incomplete = true
	}
}

// reportingTo returns a copy of the network, which may be nil, that records its errors where dir does.
func (n *network) reportingTo(dir folder) *network {
	if n == nil {
		return nil
	}
	own := *n
	own.class.errs = dir.errs
	return &own
}

func (p *pass) devices() []*nodemusterv1.Device {
	var devices []*nodemusterv1.Device
	for _, r := range p.readings {
		devices = append(devices, r.device)
	}
	return devices
}
