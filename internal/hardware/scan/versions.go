package scan

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

const (
	// firmwareInterval is how often an adapter's firmware version is read, since an update needs no reboot.
	firmwareInterval = 10 * time.Minute
	// A GPU's ids may be missing until something has used it. They are asked for at this interval, doubling up to the
	// longest, and once they are known not again until its driver changes.
	firstGPURetry, longestGPURetry = 30 * time.Second, 16 * time.Minute
)

// nvidiaVersionPattern finds the version in a line such as "NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5".
var nvidiaVersionPattern = regexp.MustCompile(`\b\d+\.\d+(\.\d+)?\b`)

// identity is what a device's driver knows of its firmware and its unique id.
type identity struct{ firmware, uuid string }

// versionMemory is a device's identity, as read through one version of one driver.
type versionMemory struct {
	driver, driverVersion string
	identity
	read  slowRead[identity]
	retry time.Duration
}

// startVersions sets a device's driver version, and adds the read of its identity to the batch if that is due.
func (p *pass) startVersions(b *batch, r *reading) {
	m, driver := &r.memory.versions, r.device.GetDriver()
	r.device.DriverVersion = p.driverVersion(driver)
	if m.driver != driver || m.driverVersion != r.device.GetDriverVersion() {
		*m = versionMemory{driver: driver, driverVersion: r.device.GetDriverVersion()}
	}
	rdma := r.device.GetNic().GetRdmaDevices()
	switch f := r.function; {
	case !r.isAwake():
	case len(rdma) > 0:
		m.read.start(p, b, "fw_ver", f, firmwareInterval, func(dir folder) identity {
			return identity{firmware: dir.text("infiniband/" + rdma[0] + "/fw_ver")}
		})
	case p.live && m.firmware != "" && m.uuid != "":
	case r.kind == gpu && driver == "nvidia":
		f.dir = p.proc.sub("driver/nvidia/gpus/" + r.address)
		m.read.start(p, b, "information", f, m.retry, readNVIDIAIdentity)
	case r.kind == gpu && driver == "amdgpu":
		m.read.start(p, b, "vbios_version", f, m.retry, func(dir folder) identity {
			return identity{firmware: dir.text("vbios_version"), uuid: dir.text("unique_id")}
		})
	}
}

func (p *pass) finishVersions(r *reading) {
	m := &r.memory.versions
	if found, ok := m.read.take(r.dir); ok {
		m.identity = identity{cmp.Or(found.firmware, m.firmware), cmp.Or(found.uuid, m.uuid)}
		m.retry = min(max(2*m.retry, firstGPURetry), longestGPURetry)
	}
	r.device.FirmwareVersion = m.firmware
	if gpu := r.device.GetGpu(); gpu != nil {
		gpu.Uuid = m.uuid
	}
}

// readNVIDIAIdentity reads a GPU's information file, which takes the driver's lock and powers the GPU up.
func readNVIDIAIdentity(dir folder) identity {
	information := dir.page("information")
	field := func(label string) string {
		// The driver writes question marks for what it has not learnt yet.
		if value := valueAfter(information, label); !strings.Contains(value, "?") && len(value) <= maxAttribute {
			return value
		}
		return ""
	}
	return identity{firmware: field("Video BIOS:"), uuid: field("GPU UUID:")}
}

// driverVersion returns the version of a driver's module.
func (p *pass) driverVersion(driver string) string {
	version, known := p.driverVersions[driver]
	if known || driver == "" {
		return version
	}
	module := cmp.Or(p.sys.link("bus/pci/drivers/"+driver+"/module"), strings.ReplaceAll(driver, "-", "_"))
	version = p.sys.text("module/" + module + "/version")
	if version == "" && !p.live && strings.HasPrefix(driver, "nvidia") {
		version = nvidiaVersionPattern.FindString(valueAfter(p.proc.text("driver/nvidia/version"), "NVRM version:"))
	}
	p.driverVersions[driver] = version
	return version
}
