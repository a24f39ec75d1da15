package mistakes

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// brokenNodes is how many nodes the gate has closed when its policy is lost. It is more than an absent gate may reopen.
const brokenNodes = 6

// loseRules starts the planner again without the given rules, as happens when it is restored before they are.
func (f *fixture) loseRules(rules ...rule) {
	f.t.Helper()
	f.restartPlanner(func() {
		for _, r := range rules {
			f.Policies(r.kind).Delete(r.name)
		}
	})
}

func (f *fixture) awaitAllAbsent() {
	f.t.Helper()
	f.awaitAbsentHold(labels, fleetSize)
	f.awaitAbsentHold(pool, fleetSize)
	f.awaitAbsentHold(gate, brokenNodes)
}

// restoreRules applies the examples again, and checks that they find every key and taint in place.
func (f *fixture) restoreRules() {
	f.t.Helper()
	f.ApplyExamples(pool.example, gate.example, labels.example)
	f.awaitConverged(labels, pool, gate)
	require.Empty(f.t, f.nodesThat(lackLabels))
	require.Empty(f.t, f.nodesThat(lackPool))
	require.Equal(f.t, f.names[:brokenNodes], f.nodesThat(areClosed))
}

func TestAPlannerThatStartsBeforeThePoliciesAreRestoredChangesNothing(t *testing.T) {
	f := newFixture(t, labels, pool, gate)
	f.closeNodes(f.names[:brokenNodes]...)
	before := f.nodeVersions()

	f.loseRules(labels, pool, gate)
	f.awaitAllAbsent()
	f.catchUp()
	require.Equal(t, before, f.nodeVersions())
	f.restoreRules()
}

func TestDeletingTheCRDsFreezesKeysAndTaints(t *testing.T) {
	f := newFixture(t, labels, pool, gate)
	f.closeNodes(f.names[:brokenNodes]...)
	before, crds := f.nodeVersions(), filepath.Join(testenv.Chart(), "crds")

	f.Kubectl("delete", "--filename="+crds)
	for r, nodes := range map[rule]int{labels: fleetSize, pool: fleetSize, gate: brokenNodes} {
		f.awaitWarning(r, "CRDDeleted", "its keys and taints are frozen. Apply the CRDs and the rule again, or uninstall and run `muster release`.")
		f.awaitMetric("nodemuster_frozen_nodes{kind=%q} %d", r.kind, nodes)
	}

	f.InstallCRDs(crds)
	f.awaitAllAbsent()
	f.awaitMetric("nodemuster_frozen_nodes{kind=%q} 0", labels.kind)
	f.catchUp()
	require.Equal(t, before, f.nodeVersions())
	f.restoreRules()
}

// restoreNodes deletes every Node and creates it again from a copy, which gives it a new UID. The probes are stopped.
func (f *fixture) restoreNodes() {
	f.t.Helper()
	nodes := f.Core("nodes", "")
	f.stopProbes(f.names...)
	var backups []*unstructured.Unstructured
	for _, name := range f.names {
		backups = append(backups, nodes.Get(name))
		nodes.Delete(name)
	}
	f.awaitCounts(gate, v1alpha1.NodeCounts{})
	for _, backup := range backups {
		nodes.Restore(backup)
	}
}

func TestRestoredNodesAreEvictedOnlyWithAKnownFailureAndASlot(t *testing.T) {
	f := newFixture(t)
	// A restored node has no baseline, so this check counts the GPUs instead.
	f.apply(gate, noExecute, edit{"size(missing) == 0", "size(gpus.filter(g, g.responding)) == 8"})
	f.awaitConverged(gate)

	f.restoreNodes()
	f.AwaitNodes("NoSchedule", areClosed, f.names...)
	f.awaitMetric(`nodemuster_rule_nodes{kind=%q,rule=%q,state="unknown"} %d`, gate.kind, gate.name, fleetSize)
	f.awaitMetric(`nodemuster_gate_closed_nodes{rule=%q} %d`, gate.name, fleetSize)
	require.Empty(t, f.nodesThat(areEvicted))

	good, bad := f.names[:10], f.names[10:]
	f.report(healthy, good...)
	f.report(oneGPUDown, bad...)
	f.AwaitTaint(gateTaint, false, good...)
	f.awaitCap(maxNoExecute, len(bad)-maxNoExecute)
	require.Len(t, f.nodesThat(areEvicted), maxNoExecute)
	require.Equal(t, bad, f.nodesThat(func(node *corev1.Node) bool { return areEvicted(node) != areClosed(node) }))

	f.report(healthy, bad...)
	f.AwaitTaint(gateTaint, false, bad...)
	f.awaitConverged(gate)
}
