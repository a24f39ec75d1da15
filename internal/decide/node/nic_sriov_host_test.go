package node

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const (
	adapterAddress = "0000:3b:00.0"
	nicTaint       = "taint " + ownership.ReconfiguringTaint + ":NoSchedule"
	ownDriver      = "mlx5_core"
)

// sriovHost is a world whose node has one adapter, which its probe and its provisioner both report.
type sriovHost struct {
	*world

	// configured is how the adapter is now, and inUse how many of its virtual functions pods have.
	configured sriov.Want
	inUse      int
	// addressed is set if the host has an address on the adapter.
	addressed, primary bool
	lostGPU            bool
	problem            *pb.AdapterProblem
	failure            *pb.AdapterFailure
}

func sriovScenarios(t *testing.T, all map[string]func(h *sriovHost)) {
	for name, scenario := range all {
		t.Run(name, func(t *testing.T) {
			h := &sriovHost{world: newWorld(t)}
			h.reportBoth()
			scenario(h)
		})
	}
}

// policy saves a policy that selects the adapter. The argument is the rest of `sriov`.
func (h *sriovHost) policy(name, rest string) {
	h.policySpec(name, `sriov: {select: 'device.vendorId == "15b3"', `+rest+`}`)
}

func (h *sriovHost) policySpec(name, spec string) {
	object := &v1alpha1.NICPolicy{ObjectMeta: h.meta(name), Spec: parse[v1alpha1.NICPolicySpec](h.t, spec)}
	h.save(CompileNICPolicy(object, h.options.Allowed), spec)
}

// configure takes the node from no functions to some, under the policy "vfs".
func (h *sriovHost) configure(count int) {
	h.t.Helper()
	h.policy("vfs", fmt.Sprint("numVfs: ", count))
	h.expect("record")
	h.carryOut(fmt.Sprint(count, " virtual functions"))
}

func (h *sriovHost) virtualFunctions() (functions []sriov.Function) {
	for i := range h.configured.NumVFs {
		f := sriov.Function{Address: fmt.Sprintf("0000:3b:01.%d", i), Driver: h.configured.Driver}
		switch {
		case i < h.inUse:
			f.Use = &sriov.Use{Kind: sriov.UseMoved, Phrase: "is in a pod"}
		case f.Driver == "":
			f.Interfaces = []sriov.Interface{{Name: fmt.Sprint("vf", i), MTU: 1500}}
		}
		if f.Driver == "" {
			f.Driver = ownDriver
		}
		functions = append(functions, f)
	}
	return functions
}

func (h *sriovHost) reportBoth() {
	h.reportAdapters()
	physical := nic(0x3b)
	physical.GetNic().TotalVfs, physical.GetNic().NumVfs, physical.GetNic().Primary = new(int32(8)), new(int32(h.configured.NumVFs)), h.primary
	devices := []*pb.Device{physical}
	if !h.lostGPU {
		devices = append(devices, gpu(1))
	}
	for _, f := range h.virtualFunctions() {
		device := nic(0)
		device.PciAddress, device.DeviceId, device.Physfn, device.Driver = f.Address, "101e", adapterAddress, f.Driver
		for _, link := range f.Interfaces {
			device.GetNic().Interfaces = append(device.GetNic().Interfaces, &pb.Interface{Name: link.Name})
		}
		devices = append(devices, device)
	}
	h.report(devices...)
}

func (h *sriovHost) reportAdapters() {
	state := sriov.State{
		PF:       sriov.Function{Address: adapterAddress, Driver: ownDriver, Interfaces: []sriov.Interface{{Name: "eth1", MTU: 1500}}},
		TotalVFs: 8, NumVFs: h.configured.NumVFs, VFs: h.virtualFunctions(), IOMMU: true,
	}
	if h.addressed {
		state.PF.Use = &sriov.Use{Kind: sriov.UseAddress, Phrase: "has an address"}
	}
	adapter := state.Report()
	if h.problem != nil {
		adapter = &pb.Adapter{PciAddress: adapterAddress, Problem: h.problem}
	}
	adapter.Failure = h.failure
	h.facts.Adapters = AdapterFacts{Report: &pb.AdapterReport{Adapters: []*pb.Adapter{adapter}, Drivers: []string{ownDriver, "vfio-pci"}}, At: h.now}
}

// pass lets time pass with both reporting.
func (h *sriovHost) pass(length time.Duration) {
	h.now = h.now.Add(length)
	h.reportBoth()
}

// expectAsked checks what a decision asks of the provisioner.
func (h *sriovHost) expectAsked(want ...string) {
	h.t.Helper()
	var asked []string
	for _, change := range h.decide().NICs.Adapters {
		text := sriov.WantOf(change.GetConfig()).String()
		if change.GetAllowDisruption() {
			text += ", disruptively"
		}
		asked = append(asked, text)
	}
	require.Equal(h.t, want, asked)
}

// carryOut makes the change that the provisioner is asked for, and reports it.
func (h *sriovHost) carryOut(want string) {
	h.t.Helper()
	h.expectAsked(want)
	h.configured, h.failure = sriov.WantOf(h.last.NICs.Adapters[0].GetConfig()), nil
	h.reportBoth()
}

// fail reports that the change that the provisioner is asked for has failed, and left no functions.
func (h *sriovHost) fail(want string) {
	h.t.Helper()
	h.expectAsked(want)
	h.failure = &pb.AdapterFailure{Config: h.last.NICs.Adapters[0].GetConfig(), Problem: &pb.AdapterProblem{Reason: "WriteFailed", Message: "no memory"}}
	h.reboot()
}

func (h *sriovHost) reboot() {
	h.configured, h.inUse = sriov.Want{}, 0
	h.reportBoth()
}

func (h *sriovHost) expectSlot(has bool) {
	h.t.Helper()
	require.Equal(h.t, has, h.verdict("vfs").Gate.Disrupted, "whether the node has a slot")
}

// failBehindTaint takes the policy "vfs" from four functions to a failed attempt at six, with the rest of its spec given.
func (h *sriovHost) failBehindTaint(spec string) {
	h.t.Helper()
	h.configure(4)
	h.policySpec("vfs", spec)
	h.expect("+" + nicTaint)
	h.pass(schedulingWait)
	h.fail("6 virtual functions, disruptively")
}
