package mistakes

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

func TestATypoHarmsNoNode(t *testing.T) {
	f := newFixture(t, labels, pool)
	before := f.nodeVersions()
	for name, test := range map[string]struct {
		rule            rule
		typo            edit
		effect, matched string
	}{
		"in a rule's when":     {labels, vendorTypo, "would be removed", "0"},
		"in a pool's selector": {pool, selectorTypo, "example.com/infiniband would be removed", "0"},
		"in a value":           {labels, valueTypo, `label example.com/gpu.present would change from "true" to "ture"`, "40"},
	} {
		t.Run(name, func(t *testing.T) {
			f := f.subtest(t)
			require.Equal(t, []string{"40", "0"}, f.columns(test.rule, "MATCHED", "HELD"))

			f.apply(test.rule, test.typo)
			f.awaitHold(test.rule, fleetSize)
			f.awaitDegraded(test.rule, "or raise maxRemovals", "On node-000: ", test.effect)
			require.Equal(t, []string{test.matched, "40"}, f.columns(test.rule, "MATCHED", "HELD"))

			f.apply(test.rule)
			f.awaitConverged(labels, pool)
			require.Equal(t, before, f.nodeVersions())
		})
	}
}

func TestADryRunSaysThatATypoWouldBeHeld(t *testing.T) {
	f := newFixture(t, labels)
	before := f.nodeVersions()
	for _, typo := range []edit{vendorTypo, valueTypo} {
		f.apply(labels, typo, addToSpec("dryRun: true"))
		f.awaitDegraded(labels, "True WouldBeHeld: Removals on 40 node(s) would be held", "`muster approve LabelRule/gpus` or raise maxRemovals")
	}
	f.apply(labels, valueTypo, addToSpec("dryRun: true"), addToSpec("maxRemovals: 100%"))
	f.awaitNoHold(labels)
	f.requireNothingWasHeld()

	// Enforcing what the dry run showed is held, as it said.
	f.apply(labels, valueTypo)
	f.awaitHold(labels, fleetSize)
	require.Equal(t, before, f.nodeVersions())
}

func TestAHoldKeepsOnlyTheKeysThatAreDueARemoval(t *testing.T) {
	f := newFixture(t, labels)
	f.apply(labels, valueTypo, addLabel)
	f.AwaitLabel("example.com/added", "v", f.names...)
	f.awaitHold(labels, fleetSize)
	require.Empty(t, f.nodesThat(lackLabels))

	f.CreateNodes(corev1.Node{}, "newcomer")
	f.report(healthy, "newcomer")
	f.AwaitLabel(gpuPresent, "ture", "newcomer")
	f.awaitCounts(labels, v1alpha1.NodeCounts{Selected: fleetSize + 1, Converged: 1, Held: fleetSize})
}

func TestRaisingMaxRemovalsLetsAnEditThrough(t *testing.T) {
	f := newFixture(t, labels)
	f.apply(labels, valueTypo, addToSpec("maxRemovals: 100%"))
	f.AwaitLabel(gpuPresent, "ture", f.names...)
	f.awaitConverged(labels)
	f.requireNothingWasHeld()

	// With the default limit back, the next edit is held, until the limit is raised after the event.
	f.apply(labels, vendorTypo)
	f.awaitHold(labels, fleetSize)
	f.apply(labels, vendorTypo, addToSpec("maxRemovals: 40"))
	f.AwaitLabel(gpuPresent, "", f.names...)
	f.awaitConverged(labels)
}
