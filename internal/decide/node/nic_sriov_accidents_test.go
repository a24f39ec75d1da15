package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

const (
	sixFunctions = `sriov: {select: 'device.vendorId == "15b3"', numVfs: 6}`
	functionPool = `select: 'device.physfn != ""', resourceName: example.com/vfs`
)

func TestANodeThatFailsStopsTheRolloutThroughAccidents(t *testing.T) {
	takesItsSlotBack := func(h *sriovHost, name string) {
		h.t.Helper()
		h.unproved, h.noSlots = true, true
		h.policySpec(name, sixFunctions)
		h.decide()
		require.True(h.t, h.verdict(name).Gate.Disrupted, "it counts before its record says so")
		h.expect("+" + nicTaint)
		h.expectVerdict(name, Failed, "WriteFailed", "no memory")
	}
	sriovScenarios(t, map[string]func(h *sriovHost){
		"the change makes `select` false": func(h *sriovHost) {
			h.failBehindTaint(`sriov: {select: device.nic.numVfs > 0, numVfs: 6}`)
			h.expectChanges()
			h.expectVerdict("vfs", Failed, "WriteFailed", "no memory")
			h.expectSlot(true)
		},
		"the change takes away a label that the policy selects on": func(h *sriovHost) {
			h.configure(4)
			h.labelRule("configured", `when: 'nics.exists(n, n.physfn != "")', labels: [{key: example.com/vfs, value: "true"}]`)
			h.expect("+label example.com/vfs=true")
			h.policySpec("vfs", `nodeSelector: {matchLabels: {example.com/vfs: "true"}}, `+sixFunctions)
			h.expect("+" + nicTaint)
			h.pass(schedulingWait)
			h.fail("6 virtual functions, disruptively")
			h.expectChanges("-label example.com/vfs")
			h.expectSlot(true)
		},
		"a mistyped nodeSelector": func(h *sriovHost) {
			h.failBehindTaint(sixFunctions)
			h.policySpec("vfs", `nodeSelector: {matchLabels: {typo: "true"}}, `+sixFunctions)
			h.expect("-" + nicTaint)
			takesItsSlotBack(h, "vfs")
		},
		"a mistyped `select`": func(h *sriovHost) {
			h.failBehindTaint(sixFunctions)
			h.policySpec("vfs", `sriov: {select: "false", numVfs: 6}`)
			h.expect("-" + nicTaint)
			h.expectVerdict("vfs", Failed, "NotApplied", adapterAddress+" was left half configured")
			takesItsSlotBack(h, "vfs")
		},
		"an edit of `select` while the change is under way": func(h *sriovHost) {
			h.configure(4)
			h.policySpec("vfs", sixFunctions)
			h.expect("+" + nicTaint)
			h.problem = &pb.AdapterProblem{Reason: string(sriov.Busy)}
			h.pass(schedulingWait)
			h.policySpec("vfs", `sriov: {select: "false", numVfs: 6}`)
			h.expectChanges()
			h.problem, h.configured.NumVFs = nil, 6
			h.reportBoth()
			h.expect("-" + nicTaint)
			h.policy("vfs", "numVfs: 2")
			h.expect("+" + nicTaint) // The six functions are ours, so this needs no takeOver.
		},
		"a rename": func(h *sriovHost) {
			h.failBehindTaint(sixFunctions)
			h.policySpec("renamed", sixFunctions)
			h.decide()
			require.True(h.t, h.verdict("renamed").Gate.Disrupted, "it counts while the old policy still has the adapter")
			h.delete("vfs")
			h.noSlots = true
			h.expectChanges()
			require.NotNil(h.t, h.facts.Node.Record.Rules["NICPolicy/renamed"].Gate.Closed, "the taint has passed to the new policy")
		},
		"a restore in which the Node comes before the policy and the provisioner": func(h *sriovHost) {
			h.failBehindTaint(sixFunctions)
			delete(h.rules, "vfs")
			h.node.Uid = "restored"
			h.restart()
			h.expect("-" + nicTaint)
			h.policySpec("vfs", sixFunctions)
			h.expect()
			h.expectSlot(true)
			h.reportBoth()
			takesItsSlotBack(h, "vfs")
		},
	})
}

func TestWaitingNodesStepAside(t *testing.T) {
	waiting := func(h *sriovHost) {
		h.configure(4)
		h.inUse = 1
		h.reportBoth()
		h.policySpec("vfs", sixFunctions)
		h.expect("+" + nicTaint)
	}
	sriovScenarios(t, map[string]func(h *sriovHost){
		"a pause reaches a node that is already waiting": func(h *sriovHost) {
			waiting(h)
			h.noSlots = true
			h.policySpec("vfs", "maxUnavailable: 0, "+sixFunctions)
			h.expect("-" + nicTaint)
			h.inUse = 0
			h.pass(schedulingWait)
			h.expectAsked()
			h.expectVerdict("vfs", Held, ReasonMaxUnavailable, "the rollout is paused")
		},
		"a pause stops harmless changes too": func(h *sriovHost) {
			h.noSlots = true
			h.policySpec("vfs", "maxUnavailable: 0, "+sixFunctions)
			h.expectChanges()
			h.expectAsked()
		},
		"a busy first node gives its slot to an idle one, and a later busy node does not": func(h *sriovHost) {
			waiting(h)
			h.idleWaiting = true
			h.expect()
			h.unproved = true
			h.expect("-" + nicTaint)
			h.expectVerdict("vfs", Held, ReasonMaxUnavailable, "idle nodes go first")
			h.idleWaiting = false
			h.expect("+" + nicTaint)
		},
		"a dry run says that it keeps a taint": func(h *sriovHost) {
			waiting(h)
			h.policySpec("vfs", "dryRun: true, "+sixFunctions)
			h.expect()
			h.expectVerdict("vfs", Failed, ReasonStalled, "keeps its slot and any taint until dryRun is turned off")
		},
	})
}

func TestPoolsBesideANICPolicy(t *testing.T) {
	published := func(h *sriovHost) {
		h.configure(4)
		h.pool("pool", functionPool)
		h.pool("gpus", `select: has(device.gpu), resourceName: example.com/gpus`)
		h.expect("+resource example.com/gpus=1, +resource example.com/vfs=4")
		h.permission = OnHold
	}
	sriovScenarios(t, map[string]func(h *sriovHost){
		"functions that go in a reboot are not a removal": func(h *sriovHost) {
			published(h)
			h.reboot()
			h.expect("-resource example.com/vfs")
		},
		"a GPU that goes in the same reboot is": func(h *sriovHost) {
			published(h)
			h.lostGPU = true
			h.reboot()
			h.expectChanges()
			h.expectVerdict("gpus", Held, ReasonMaxRemovals, "")
		},
		"so are functions that no policy will restore": func(h *sriovHost) {
			published(h)
			h.policySpec("vfs", `sriov: {select: "false", numVfs: 4}`)
			h.reboot()
			h.expectChanges()
			h.expectVerdict("pool", Held, ReasonMaxRemovals, "")
		},
		"a policy that does not compile still restores its functions": func(h *sriovHost) {
			published(h)
			h.policySpec("vfs", `sriov: {select: nonsense, numVfs: 6}`)
			h.reboot()
			h.expectAsked("4 virtual functions")
		},
		"functions are not published until their change is over": func(h *sriovHost) {
			h.pool("pool", functionPool)
			h.policy("vfs", "numVfs: 4, driver: vfio-pci")
			h.expect("record")
			h.configured, h.problem = sriov.Want{NumVFs: 4}, &pb.AdapterProblem{Reason: string(sriov.Busy)}
			h.pass(publishingWait)
			h.expectChanges()
			h.configured.Driver, h.problem = "vfio-pci", nil
			h.reportAdapters()
			h.expectChanges()
			h.reportBoth()
			h.expect("+resource example.com/vfs=4")
		},
		"a plan counts fewer functions and another driver as removals": func(h *sriovHost) {
			h.configure(4)
			for edit, removals := range map[string]int{"numVfs: 0": 1, "numVfs: 4, driver: vfio-pci": 1, "numVfs: 6": 0, "numVfs: 4, mtu: 1400": 0} {
				h.policy("vfs", edit)
				require.Len(h.t, h.decide().NICs.Changes, 1, edit)
				require.Len(h.t, h.last.NICs.Removals, removals, edit)
			}
		},
	})
}
