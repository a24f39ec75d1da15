package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestHarmlessChangesToAdapters(t *testing.T) {
	sriovScenarios(t, map[string]func(h *sriovHost){
		"the record lists an adapter before it is changed": func(h *sriovHost) {
			h.noSlots = true
			h.policy("vfs", "numVfs: 4")
			h.expectAsked()
			h.expect("record")
			h.carryOut("4 virtual functions")
			h.expect()
			h.expectVerdict("vfs", Converged, "", "4 virtual functions on "+adapterAddress)
		},
		"the first node takes a slot and no taint, and proves the spec": func(h *sriovHost) {
			h.unproved, h.noSlots = true, true
			h.policy("vfs", "numVfs: 4")
			h.expectChanges()
			h.expectVerdict("vfs", Held, ReasonMaxUnavailable, "waiting until the change has worked on a first node")
			h.expectAsked()
			h.noSlots = false
			h.expect("record")
			h.expectSlot(true)
			h.carryOut("4 virtual functions")
			h.expect("record")
			h.expectSlot(false)
			require.True(h.t, h.verdict("vfs").NIC.Proved)

			h.policySpec("vfs", `sriov: {select: 'device.vendorId == "15b3"', numVfs: 4}, maxUnavailable: 5`)
			h.expect()
			require.True(h.t, h.verdict("vfs").NIC.Proved, "maxUnavailable is no part of what is proved")
			h.policy("vfs", "numVfs: 4, mtu: 1400")
			h.decide()
			require.False(h.t, h.verdict("vfs").NIC.Proved)
		},
		"a reboot needs no slot and no proof": func(h *sriovHost) {
			h.configure(4)
			h.unproved, h.noSlots = true, true
			h.reboot()
			h.expectAsked("4 virtual functions")
		},
		"a node that reboots while an edit cannot go ahead gets back what it had": func(h *sriovHost) {
			h.configure(4)
			h.unproved, h.noSlots = true, true
			h.reboot()
			for _, edit := range []string{"numVfs: 6", "numVfs: 600"} {
				h.policy("vfs", edit)
				h.expectAsked("4 virtual functions")
			}
		},
		"an adapter with an address needs a taint even from zero": func(h *sriovHost) {
			h.addressed = true
			h.reportBoth()
			h.policy("vfs", "numVfs: 4")
			h.expect("+" + nicTaint)
			h.carryOut("4 virtual functions, disruptively")
			h.expect("-" + nicTaint)
		},
	})
}

func TestDisruptiveChangesToAdapters(t *testing.T) {
	sriovScenarios(t, map[string]func(h *sriovHost){
		"the taint comes first, and goes only after the pool has published": func(h *sriovHost) {
			h.configure(4)
			h.pool("pool", `select: 'device.physfn != ""', resourceName: example.com/vfs`)
			h.expect("+resource example.com/vfs=4")
			h.permission = OnHold
			h.policy("vfs", "numVfs: 2")
			h.expectAsked()
			h.expect("+" + nicTaint)
			h.expectAsked()
			h.pass(schedulingWait)
			h.expectAsked("2 virtual functions, disruptively")
			h.configured.NumVFs = 2
			h.reportAdapters()
			h.expectChanges()
			h.expectVerdict("vfs", Pending, "", "the probe has yet to show it")
			h.reportBoth()
			h.expect("+resource example.com/vfs=2", "-"+nicTaint)
		},
		"a function that a policy binds to vfio-pci leaves a pool of kernel NICs": func(h *sriovHost) {
			h.configure(2)
			h.pool("pool", `select: 'device.physfn != "" && device.driver == "mlx5_core"', resourceName: example.com/vfs`)
			h.expect("+resource example.com/vfs=2")
			h.policy("vfs", "numVfs: 2, driver: vfio-pci")
			h.expect("+" + nicTaint)
			h.pass(schedulingWait)
			h.carryOut("2 virtual functions, vfio-pci, disruptively")
			h.expect("-resource example.com/vfs", "-"+nicTaint)
		},
		"a busy node gives up after ten minutes, and tries later": func(h *sriovHost) {
			h.configure(4)
			h.inUse = 3
			h.policy("vfs", "numVfs: 2")
			h.reportBoth()
			h.expect("+" + nicTaint)
			h.pass(drainWait - time.Second)
			h.expect()
			h.expectVerdict("vfs", Held, "InUse", "0000:3b:01.0 is in a pod; and 2 more")
			h.expectAsked()
			require.Equal(h.t, h.now.Add(time.Second), h.last.WakeAt)
			h.pass(time.Second)
			h.expect("-" + nicTaint)
			h.expectSlot(false)
			h.restart()
			h.pass(retryWait - time.Second)
			h.expect()
			h.expectVerdict("vfs", Held, "InUse", "it is tried again when they are free, or at 2030-01-01T00:40:01Z")
			h.pass(time.Second)
			h.expect("+" + nicTaint)
			h.pass(drainWait)
			h.expect("-" + nicTaint)
			h.inUse = 0
			h.pass(time.Second)
			h.expect("+" + nicTaint)
		},
		"a node that fails keeps its slot, backs off, and tries the correction": func(h *sriovHost) {
			h.configure(4)
			h.policy("vfs", "numVfs: 6")
			h.expect("+" + nicTaint)
			h.pass(schedulingWait)
			h.fail("6 virtual functions, disruptively")
			h.pass(time.Hour)
			h.expectChanges()
			h.expectVerdict("vfs", Failed, "WriteFailed", adapterAddress+": no memory")
			h.expectSlot(true)
			h.expectAsked()
			h.failure.RetryDue = true
			h.expectAsked("6 virtual functions")
			h.unproved, h.noSlots = true, true
			h.policy("vfs", "numVfs: 5")
			h.expect("record")
			h.carryOut("5 virtual functions")
			h.expect("-" + nicTaint)
		},
		"a node that goes silent keeps its slot, and the status says so": func(h *sriovHost) {
			h.configure(4)
			h.policy("vfs", "numVfs: 6")
			h.expect("+" + nicTaint)
			h.wait(AdapterReportTTL)
			h.expect()
			h.expectVerdict("vfs", Unknown, "", "the provisioner has been silent")
			h.wait(stallWait)
			h.expect()
			h.expectVerdict("vfs", Failed, ReasonStalled, "the provisioner has been silent")
			h.expectSlot(true)
		},
		"a write that hangs is a failure, and keeps the slot": func(h *sriovHost) {
			h.configure(4)
			h.policy("vfs", "numVfs: 6")
			h.expect("+" + nicTaint)
			h.problem = &pb.AdapterProblem{Reason: string(sriov.Hung), Message: "the write has not returned"}
			h.pass(drainWait)
			h.expect()
			h.expectVerdict("vfs", Failed, "Hung", "the write has not returned")
			h.expectSlot(true)
		},
		"reverting or deleting the policy lifts the taint, and changes no device": func(h *sriovHost) {
			h.configure(4)
			h.permission = OnHold
			for _, undo := range []func(){func() { h.policy("vfs", "numVfs: 4") }, func() { h.delete("vfs") }} {
				h.policy("vfs", "numVfs: 6")
				h.expect("+" + nicTaint)
				h.pass(schedulingWait)
				undo()
				h.expectAsked()
				h.expect("-" + nicTaint)
			}
		},
		"a policy that does not compile keeps no other's taint": func(h *sriovHost) {
			h.configure(4)
			h.policySpec("broken", `sriov: {select: nonsense, numVfs: 1}`)
			h.policy("vfs", "numVfs: 6")
			h.expect("+" + nicTaint)
			h.pass(schedulingWait)
			h.carryOut("6 virtual functions, disruptively")
			h.expect("-" + nicTaint)
		},
	})
}

func TestWhoseAdaptersTheyAre(t *testing.T) {
	sriovScenarios(t, map[string]func(h *sriovHost){
		"the primary NIC is left alone": func(h *sriovHost) {
			h.primary = true
			h.reportBoth()
			h.policy("vfs", "numVfs: 4")
			h.expectChanges()
			h.expectVerdict("vfs", Converged, "", "only for the primary NIC")
			h.expectAsked()
			h.policy("vfs", "numVfs: 4, includePrimary: true")
			h.expect("record")
			h.expectAsked("4 virtual functions")
		},
		"a NIC without SR-IOV is reported": func(h *sriovHost) {
			h.report(nic(0x3b))
			h.policy("vfs", "numVfs: 4")
			h.expectChanges()
			h.expectVerdict("vfs", Failed, "SriovNotSupported", adapterAddress)
		},
		"someone else's functions stay theirs, even if takeOver was set for a while": func(h *sriovHost) {
			h.configured.NumVFs, h.inUse = 2, 1
			h.reportBoth()
			h.policy("vfs", "numVfs: 2")
			h.expectChanges()
			h.expectVerdict("vfs", Converged, "", "")
			h.policy("vfs", "numVfs: 0, takeOver: true")
			h.expect("+" + nicTaint)
			h.policy("vfs", "numVfs: 0")
			h.expect("-" + nicTaint)
			h.expectVerdict("vfs", Failed, ReasonConflict, "has 2 virtual functions that something else created")
		},
		"an owner that does not compile keeps its adapter from another policy": func(h *sriovHost) {
			h.configure(4)
			h.policy("other", "numVfs: 2")
			h.policySpec("vfs", `sriov: {select: nonsense, numVfs: 4}`)
			h.expect()
			h.expectVerdict("other", Failed, ReasonConflict, adapterAddress+" belongs to NICPolicy/vfs")
			h.delete("vfs")
			h.expect("+" + nicTaint)
		},
		"an adapter stops being ours when its policy has gone and someone changes it": func(h *sriovHost) {
			h.configure(4)
			h.delete("vfs")
			h.expect()
			require.Equal(h.t, []ownership.Adapter{{Address: adapterAddress, Policy: "vfs", Want: sriov.Want{NumVFs: 4}}}, h.facts.Node.Record.NICs.Adapters)
			h.configured.NumVFs = 6
			h.reportBoth()
			h.expect("record")
			require.Zero(h.t, h.facts.Node.Record.NICs)
		},
		"another machine inherits no adapter": func(h *sriovHost) {
			h.node.System.SystemUuid = "first"
			h.configure(4)
			h.node.System.SystemUuid, h.configured.NumVFs = "second", 6
			h.reportBoth()
			h.expectChanges()
			h.expectVerdict("vfs", Failed, ReasonConflict, "something else created")
		},
		"a dry run asks for nothing, and writes nothing": func(h *sriovHost) {
			h.policySpec("vfs", `dryRun: true, sriov: {select: "true", numVfs: 4}`)
			h.expect()
			h.expectVerdict("vfs", Pending, "", "from 0 to 4")
			require.Zero(h.t, h.last.NICs)
		},
	})
}
