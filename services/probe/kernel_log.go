package probe

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/kernellog"
)

// FollowKernelLog adds the faults in the kernel's log to every inventory, until ctx ends. It returns once the Feed has
// those that are in the log now. Call it before anything reads the Feed, or a restart would report a broken machine as healthy.
func (m *Monitor) FollowKernelLog(ctx context.Context, path, sysroot string) {
	follower, first := kernellog.Open(kernellog.Options{Path: path, Sysroot: sysroot, GPUInSlot: m.gpuInSlot})
	m.setKernelLog(first)
	go follower.Run(ctx, m.setKernelLog)
}

func (m *Monitor) setKernelLog(report kernellog.Report) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.kernelLog = &report
	m.publish()
}

// rememberGPUs notes the first GPU in each slot. None is forgotten, because a GPU that has left the bus must keep the
// address that its fault has.
func (m *Monitor) rememberGPUs(devices []*nodemusterv1.Device) {
	for _, device := range devices {
		if slot, _, _ := strings.Cut(device.GetPciAddress(), "."); device.GetGpu() != nil && m.gpus[slot] == "" {
			m.gpus[slot] = device.GetPciAddress()
		}
	}
}

func (m *Monitor) gpuInSlot(slot string) string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.gpus[slot]
}

// withKernelLog returns a copy of a scan's inventory that also has the log's faults.
func withKernelLog(scanned *nodemusterv1.Inventory, report *kernellog.Report) *nodemusterv1.Inventory {
	if report == nil {
		return scanned
	}
	merged := proto.CloneOf(withoutHost(scanned))
	merged.Host, merged.KernelLog = scanned.GetHost(), report.Status
	merged.Faults = fault.Sorted(slices.Concat(merged.GetFaults(), report.Faults))
	merged.Devices = fault.Attach(merged.GetDevices(), merged.GetFaults())
	return merged
}
