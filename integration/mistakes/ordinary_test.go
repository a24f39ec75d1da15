package mistakes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestAddingLabelsIsNeverHeld(t *testing.T) {
	f := newFixture(t, labels)
	f.apply(labels, addLabel)
	f.AwaitLabel("example.com/added", "v", f.names...)
	f.awaitConverged(labels)
	f.requireNothingWasHeld()
}

func TestRenamingARuleIsNeverHeld(t *testing.T) {
	f := newFixture(t, labels, pool)
	var histories []func() []*corev1.Node
	for _, name := range f.names {
		histories = append(histories, f.RecordNode(name))
	}
	rename := func(r rule) { f.apply(r, edit{"name: " + r.name, "name: renamed"}) }
	// One is created before the old rule is deleted, and the other just after.
	rename(labels)
	f.Policies(labels.kind).Delete(labels.name)
	replacement := f.Policies(pool.kind).Get(pool.name)
	replacement.SetName("renamed")
	f.Policies(pool.kind).Delete(pool.name)
	f.Policies(pool.kind).Restore(replacement)

	f.AwaitNodes("the new owners", func(node *corev1.Node) bool {
		record := node.Annotations[ownership.RecordAnnotation]
		return !strings.Contains(record, labels.String()) && !strings.Contains(record, pool.String())
	}, f.names...)
	f.awaitConverged(rule{kind: labels.kind, name: "renamed"}, rule{kind: pool.kind, name: "renamed"})
	f.requireNothingWasHeld()
	for _, history := range histories {
		for _, version := range history() {
			require.False(t, lackLabels(version) || lackPool(version), "%s had a gap", version.Name)
		}
	}
}

// A value that differs when a rule takes a key over may be a typo, so it counts. The limit must then be taken of all the
// nodes that the rule takes over, although no record names it yet.
func TestARenamedRuleHasTheLimitOfTheNodesThatItTakesOver(t *testing.T) {
	f := newFixture(t, labels)
	changed := f.names[:maxRemovals]

	// While another holds the Lease, the planner decides on every node and writes to none.
	f.Kubectl("patch", "lease", kube.LeaseName, "--type=merge", `--patch={"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}}`)
	f.AwaitMetric(f.planner, "nodemuster_leader 0")
	f.report(withProduct("Renamed"), changed...)
	f.awaitMetric(`nodemuster_rule_nodes{kind="LabelRule",rule="gpus",state="pending"} %d`, len(changed))
	f.Policies(labels.kind).Delete(labels.name)
	f.apply(labels, edit{"name: gpus", "name: renamed"})
	f.awaitMetric(`nodemuster_rule_nodes{kind="LabelRule",rule="renamed",state="pending"} %d`, fleetSize)
	f.Kubectl("patch", "lease", kube.LeaseName, "--type=merge", `--patch={"spec": {"holderIdentity": ""}}`)

	f.awaitConverged(rule{kind: labels.kind, name: "renamed"})
	f.AwaitLabel(gpuProduct, "Renamed", changed...)
	f.requireNothingWasHeld()
}

func TestDeletingARuleIsNeverHeld(t *testing.T) {
	f := newFixture(t, labels, pool, gate)
	f.closeNodes(f.names[:brokenNodes]...)
	for _, r := range []rule{labels, pool, gate} {
		f.Policies(r.kind).Delete(r.name)
	}
	f.AwaitNodes("no keys", func(node *corev1.Node) bool { return lackLabels(node) && lackPool(node) && !areClosed(node) }, f.names...)
	f.requireNothingWasHeld()
}

func TestNodesThatJoinAndLeaveByTheThousandAreNeverHeld(t *testing.T) {
	f := newFixture(t, labels, pool)
	for wave := range slices.Chunk(numbered("spot", 1000), 250) {
		f.CreateNodes(corev1.Node{}, wave...)
		f.report(healthy, wave...)
		f.awaitMetric(`nodemuster_rule_nodes{kind=%q,rule=%q,state="converged"} %d`, pool.kind, pool.name, fleetSize+len(wave))

		// A few lose their devices as they shut down. The waves together have more of those than the limit allows.
		f.blindProbes(wave[:10]...)
		f.AwaitLabel(gpuPresent, "", wave[:10]...)
		f.stopProbes(wave...)
		testenv.Parallel(t, len(wave), 16, func(i int) error {
			return f.Client.CoreV1().Nodes().Delete(t.Context(), wave[i], metav1.DeleteOptions{})
		})
	}
	f.awaitConverged(labels, pool)
	f.requireNothingWasHeld()
}

// rebootFleet reboots the nodes ten at a time. Each comes back with another name for its GPUs.
func (f *fixture) rebootFleet(product string) {
	f.t.Helper()
	rebooted := withProduct(product)
	rebooted.BootId = product
	for batch := range slices.Chunk(f.names, 10) {
		f.stopProbes(batch...)
		f.PatchNodes(fmt.Sprintf(`{"status": {"nodeInfo": {"bootID": %q}}}`, rebooted.GetBootId()), batch...)
		f.report(rebooted, batch...)
		f.AwaitLabel(gpuProduct, product, batch...)
	}
	f.awaitConverged(labels)
	f.requireNothingWasHeld()
}

func TestValuesThatChangeThroughARollingRebootAreNeverHeld(t *testing.T) {
	f := newFixture(t, labels, pool, gate)
	f.rebootFleet("first")

	// This edit changes nothing, so no node's record shows that it has taken effect.
	f.apply(labels, edit{`g.vendorId == "10de"`, `"10de" == g.vendorId`})
	f.awaitConverged(labels)
	f.rebootFleet("after-an-edit")

	f.restartPlanner()
	f.rebootFleet("after-a-restart")

	f.restartPlanner(func() {
		whileDown := withProduct("during-a-restart")
		whileDown.BootId = "after-a-restart"
		f.report(whileDown, f.names...)
	})
	f.AwaitLabel(gpuProduct, "during-a-restart", f.names...)
	f.requireNothingWasHeld()
}
