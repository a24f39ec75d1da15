package health

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

const (
	fleetSize = 20
	// defaultCap is 10% of the fleet.
	defaultCap = 2
	mistyped   = `size(gpus) == 80`
)

// repairer replaces each Node whose condition has been False, for however short a time, with a new and whole machine.
type repairer struct {
	*fixture

	written     func() []*corev1.Node
	fleet, lost []string
}

func newRepairer(t *testing.T) *repairer {
	r := &repairer{fixture: newFixture(t)}
	for i := range fleetSize {
		r.fleet = append(r.fleet, fmt.Sprint("node-", i))
	}
	r.join(whole(t), r.fleet...)
	r.awaitReports()
	r.written = r.RecordNodes()
	return r
}

func (r *repairer) awaitReports() {
	r.AwaitMetric(r.planner, fmt.Sprint(`nodemuster_nodes{hardware="known"} `, fleetSize))
}

// run waits until the gate has closed and holds so many nodes, and then repairs those that it has been given.
func (r *repairer) run(closed, held int32) {
	r.t.Helper()
	testenv.AwaitPolicy(r.gates, "repair", func(t *assert.CollectT, rule *v1alpha1.ReadinessRule) {
		assert.Equal(t, &closed, rule.Status.ClosedNodes, "closed")
		assert.Equal(t, held, rule.Status.Nodes.Held, "held")
		assert.Zero(t, rule.Status.Nodes.Unknown, "unknown")
	})
	r.CatchUp(r.planner)
	for _, node := range r.written() {
		if i := slices.Index(r.fleet, node.Name); i >= 0 && conditionOf(node).Status == "False" {
			r.lost = append(r.lost, node.Name)
			r.replace(i)
		}
	}
}

func (r *repairer) replace(i int) {
	r.Core("nodes", "").Delete(r.fleet[i])
	r.fleet[i] += "-replacement"
	r.join(whole(r.t), r.fleet[i])
}

func TestAGateThatIsCreatedWithATypoLosesNoNode(t *testing.T) {
	r := newRepairer(t)
	r.applyRepairGate(mistyped)
	r.run(defaultCap, fleetSize-defaultCap)

	// A new node is closed without a slot, and has not passed either.
	r.join(whole(t), "new")
	r.fleet = append(r.fleet, "new")
	r.awaitCondition("Unknown", "new")
	r.run(defaultCap+2, fleetSize-defaultCap-1) // 10% of 21 is rounded up.
	require.Empty(t, r.lost)
}

func TestATypoInAnEditLosesNoNode(t *testing.T) {
	r := newRepairer(t)
	r.applyRepairGate(noFaults)
	r.awaitCondition("True", r.fleet...)

	r.applyRepairGate(mistyped)
	r.run(defaultCap, fleetSize-defaultCap)
	r.applyRepairGate(mistyped, "maxUnavailable: 100%")
	r.run(fleetSize, 0)
	r.awaitCondition("Unknown", r.fleet...)

	r.applyRepairGate(noFaults)
	r.run(0, 0)
	r.awaitCondition("True", r.fleet...)
	require.Empty(t, r.lost)
}

func TestAFaultOnEveryNodeLosesNoMoreThanTheCap(t *testing.T) {
	r := newRepairer(t)
	r.applyRepairGate(noFaults)
	r.awaitCondition("True", r.fleet...)

	r.report(withDeadGPU(t), r.fleet...)
	r.run(defaultCap, fleetSize-defaultCap)
	require.Len(t, r.lost, defaultCap)

	t.Log("The deleted Nodes keep their slots, even when their replacements pass and then fail too, and under a new leader.")
	r.awaitCondition("True", r.fleet...)
	r.report(withDeadGPU(t), r.fleet...)
	r.run(0, fleetSize)
	r.restartPlanner()
	r.awaitReports()
	r.run(0, fleetSize)
	require.Len(t, r.lost, defaultCap)
}
