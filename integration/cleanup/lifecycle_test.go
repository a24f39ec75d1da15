package cleanup

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

func testLifecycle(t *testing.T, c *clustertest.Cluster) {
	g := newGate(t, c)
	planner := c.StartPlanner("--executor=" + g.listen(t))
	t.Cleanup(func() { assert.NoError(t, planner.Stop()) })

	for name, test := range map[string]func(*testing.T, *site, *gate){
		"each node waits by its own provider":            mixedFleet,
		"a hostname differs from the node's name":        hostnames,
		"a node returns, and then another machine does":  returns,
		"the node returns between planning and applying": lateReturn,
		"its hostname returns between the two":           lateHostname,
		"the target is re-created between the two":       lateRecreation,
		"the policy becomes a dry run between the two":   lateDryRun,
		"checking the node fails":                        failingCheck,
		"finalizers block the delete":                    blocked,
		"only dead pods are reaped":                      reaping,
		"pods are reaped after their target has gone":    reapingAfterwards,
		"a target that is a pod needs no kubelet":        podTarget,
		"an outage is held until it is released":         outage,
		"the last nodes of an outage get time to return": recovery,
		"a broken policy goes on protecting its targets": brokenProtector,
		"a bad expression deletes nothing":               badExpressions,
		"a policy waits for its kind to be installed":    unknownKind,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newSite(t, c), g)
		})
	}
}

func mixedFleet(t *testing.T, s *site, _ *gate) {
	for name, providerID := range map[string]string{"aws": "aws:///zone/i-1", "oci": "ocid1.instance.oc1..a", "gce": "gce://p/z/n", "metal": "", "stays": "aws:///zone/i-2"} {
		s.addNode(name, name, providerID)
		s.addBackend(name)
	}
	s.addBackend("typo")
	s.addPolicy("cloudGracePeriod: 1s, maxMissingNodes: 100%")
	s.awaitBound("aws", "oci", "gce", "metal", "stays")
	for _, name := range []string{"gce", "metal", "aws", "oci"} {
		s.removeNode(name)
	}

	s.awaitGone(s.backends, "aws", "oci")
	status := s.awaitCounts(counts{Bound: 1, Unbound: 1, Stale: 2})
	s.assertAlive(s.backends, "gce", "metal", "stays", "typo")
	assert.WithinDuration(t, s.awaitRecord(s.backends, "gce", true).Stale.Since.Add(24*time.Hour), status.NextDeadline.Time, time.Second)
	assert.Equal(t, []v1alpha1.TargetFailure{{
		Object: "Backend " + s.name + "/typo", Reason: "Unbound", Message: fmt.Sprintf("nodeName gave %q, and there is no such node", s.node("typo")),
	}}, status.Failures)
	s.AwaitEvents(s.t, s.name, "aws", "Normal Bound", "Normal Stale", "Normal Deleted")
}

func hostnames(t *testing.T, s *site, _ *gate) {
	s.pin("goes", "relabelled")
	s.addPolicy(byHostname + "mode: Immediate, maxMissingNodes: 100%")
	assert.Equal(t, s.node("goes"), s.awaitRecord(s.backends, "goes", false).Node)
	s.awaitBound("relabelled")

	s.patch(s.core("nodes", ""), s.node("relabelled"), "metadata: {labels: {kubernetes.io/hostname: null}}")
	s.removeNode("goes")
	s.awaitGone(s.backends, "goes")
	s.awaitCounts(counts{Bound: 1})
	s.awaitBound("relabelled")
}

func returns(_ *testing.T, s *site, _ *gate) {
	s.pin("a")
	s.addPolicy("")
	s.awaitBound("a")
	for _, machine := range []string{"machine-a", "another"} {
		s.removeNode("a")
		s.awaitRecord(s.backends, "a", true)
		s.addNode("a", machine, "")
		s.awaitBound("a")
	}
	s.AwaitEvents(s.t, s.name, "a", "Normal Bound", "Normal Stale", "Normal NodeReturned", "Normal Stale", "Warning NodeReplaced")
}

// race removes a target's node, and lets something happen after its delete has been planned.
func race(s *site, g *gate, fields string, meanwhile func()) string {
	s.t.Helper()
	s.pin("a")
	s.addPolicy(fields + "mode: Immediate")
	s.awaitBound("a")
	return outcome(g.between(s, func() { s.removeNode("a") }, meanwhile))
}

func outcome(result *pb.ApplyResponse) string {
	return strings.TrimPrefix(result.GetOutcome().String(), "OUTCOME_") + ": " + result.GetMessage()
}

func lateReturn(t *testing.T, s *site, g *gate) {
	assert.Equal(t, "STALE: node "+s.node("a")+" exists", race(s, g, "deleteIfReplaced: true, ", func() { s.addNode("a", "machine-a", "") }))
	s.awaitBound("a")
}

func lateHostname(t *testing.T, s *site, g *gate) {
	assert.Equal(t, "STALE: node "+s.node("renamed")+" exists", race(s, g, byHostname, func() {
		s.create(s.core("nodes", ""), `{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %s}}}`, s.node("renamed"), s.hostname("a"))
	}))
	assert.Equal(t, s.node("renamed"), s.awaitRecord(s.backends, "a", false).Node)
}

func lateRecreation(t *testing.T, s *site, g *gate) {
	assert.Equal(t, "GONE: the object no longer exists", race(s, g, "", func() {
		// As a restore would, this brings back the record and its mark.
		backup := s.get(s.backends, "a")
		s.remove(s.backends, "a")
		backup.SetResourceVersion("")
		text, err := backup.MarshalJSON()
		require.NoError(t, err)
		s.create(s.backends, "%s", text)
	}))
	s.awaitCounts(counts{Unbound: 1})
	clustertest.Eventually(t, func(t *assert.CollectT) { assert.Empty(t, s.get(s.backends, "a").GetLabels()) })
	assert.Empty(t, s.get(s.backends, "a").GetAnnotations())
}

func lateDryRun(t *testing.T, s *site, g *gate) {
	assert.Equal(t, "STALE: the policy is now at generation 2", race(s, g, "", func() { s.editPolicy("dryRun: true") }))
	status := s.awaitCounts(counts{Stale: 1})
	assert.Equal(t, []v1alpha1.Deletion{{Object: "Backend " + s.name + "/a", Node: s.node("a"), At: status.NextDeadline}}, status.Deletions)
	s.assertAlive(s.backends, "a")
}

func failingCheck(t *testing.T, s *site, g *gate) {
	assert.Contains(t, race(s, g, "", func() { g.faults.Store(s.node("a"), http.StatusInternalServerError) }), "FAILED: checking the node")
	s.awaitCondition("Degraded", "True DeleteFailed: Backend "+s.name+"/a: checking the node")
	s.assertAlive(s.backends, "a")

	g.faults.Delete(s.node("a"))
	s.awaitGone(s.backends, "a")
	s.awaitCondition("Degraded", "False")
}

func blocked(t *testing.T, s *site, _ *gate) {
	s.pin("a")
	s.patch(s.backends, "a", "metadata: {finalizers: [example.com/drain]}")
	s.addPolicy("mode: Immediate, podFinalizers: [example.com/drain]")
	s.awaitBound("a")
	s.removeNode("a")
	s.awaitCondition("Degraded", "True Blocked: Backend "+s.name+"/a: its deletion waits for finalizers: example.com/drain")
	s.AwaitEvents(s.t, s.name, "a", "Normal Bound", "Normal Stale", "Warning Blocked")

	deleted := s.get(s.backends, "a")
	s.addNode("a", "machine-a", "")
	s.addBackend("witness")
	s.addNode("witness", "", "")
	s.awaitBound("witness")
	s.awaitCounts(counts{Bound: 1, Blocked: 1})
	assert.Equal(t, deleted, s.get(s.backends, "a"), "nothing is written after the delete")

	s.patch(s.backends, "a", "metadata: {finalizers: null}")
	s.AwaitEvents(s.t, s.name, "a", "Normal Bound", "Normal Stale", "Warning Blocked", "Normal Deleted")
}

const ours, theirs = "example.com/do-not-force-delete", "example.com/theirs"

func reaping(t *testing.T, s *site, _ *gate) {
	s.pin("gone", "lives")
	s.patch(s.backends, "lives", "metadata: {finalizers: [example.com/drain]}")
	s.addPod("running", "gone", "gone", corev1.PodRunning, ours)
	s.addPod("finished", "gone", "gone", corev1.PodSucceeded, ours)
	s.addPod("terminating", "gone", "gone", corev1.PodPending, ours)
	s.addPod("guarded", "gone", "gone", corev1.PodFailed, ours+","+theirs)
	s.addPod("elsewhere", "gone", "lives", corev1.PodFailed, ours)
	s.addPod("strangers", "lives", "gone", corev1.PodFailed, ours)
	s.addPod("dead", "lives", "lives", corev1.PodFailed, ours)
	s.addPod("dying", "lives", "lives", corev1.PodRunning, ours)
	s.addPod("done", "lives", "lives", corev1.PodSucceeded, ours)
	for _, name := range []string{"terminating", "dead", "dying"} {
		s.remove(s.pods, name)
	}
	s.addPolicy("podFinalizers: [" + ours + "]")
	s.awaitBound("gone", "lives")

	s.removeNode("gone")
	s.awaitGone(s.pods, "finished", "terminating")
	s.AwaitEvents(s.t, s.name, "finished", "Normal Reaped")
	s.AwaitEvents(s.t, s.name, "guarded", "Warning Blocked")
	s.awaitCounts(counts{Bound: 1, Stale: 1, Blocked: 1})
	s.awaitCondition("Degraded", fmt.Sprintf("True Blocked: Pod %[1]s/guarded: it belongs to Backend %[1]s/gone, and node %s is gone; "+
		"its deletion waits for finalizers that spec.podFinalizers does not list: %s", s.name, s.node("gone"), theirs))
	assert.Equal(t, []string{theirs}, s.get(s.pods, "guarded").GetFinalizers())
	assert.Equal(t, []string{ours}, s.get(s.pods, "dead").GetFinalizers())

	s.patch(s.pods, "guarded", "metadata: {finalizers: null}")
	s.remove(s.backends, "lives")
	s.awaitGone(s.pods, "dead")
	s.awaitCounts(counts{Bound: 1, Stale: 1})
	s.assertAlive(s.backends, "gone")
	s.assertAlive(s.pods, "running", "elsewhere", "strangers", "done")
	assert.Equal(t, []string{ours}, s.get(s.pods, "dying").GetFinalizers())
}

func reapingAfterwards(_ *testing.T, s *site, _ *gate) {
	s.pin("a")
	s.addPod("worker", "a", "a", corev1.PodRunning, ours)
	s.addPolicy("mode: Immediate, podFinalizers: [" + ours + "]")
	s.awaitBound("a")
	s.removeNode("a")
	s.awaitGone(s.backends, "a")
	s.awaitCounts(counts{})
	s.remove(s.pods, "worker") // As the garbage collector would.
	s.awaitGone(s.pods, "worker")
}

func podTarget(_ *testing.T, s *site, _ *gate) {
	s.pin("a")
	s.addPod("worker", "a", "a", corev1.PodRunning, "")
	s.addPolicy("mode: Immediate, target: {apiVersion: v1, kind: Pod}")
	s.awaitRecord(s.pods, "worker", false)
	s.removeNode("a")
	s.awaitGone(s.pods, "worker")
}

func outage(_ *testing.T, s *site, _ *gate) {
	s.pin("a", "b", "c", "d")
	s.addPod("worker", "c", "c", corev1.PodFailed, "")
	s.addPolicy("gracePeriod: 1h")
	s.awaitBound("a", "b", "c", "d")
	for _, name := range []string{"a", "b", "c"} {
		s.removeNode(name)
		s.awaitRecord(s.backends, name, true)
	}
	s.editPolicy("mode: Immediate")
	s.awaitCounts(counts{Bound: 1, Stale: 3, Held: 3})
	s.awaitCondition("Degraded", "True TooManyMissingNodes: 3 of 4 nodes are missing and maxMissingNodes (25%) allows 1")
	s.assertAlive(s.backends, "a", "b", "c")
	s.assertAlive(s.pods, "worker")

	s.editPolicy("maxMissingNodes: 3")
	s.awaitGone(s.backends, "a", "b", "c")
	s.awaitGone(s.pods, "worker")
	s.awaitCondition("Degraded", "False")
}

func recovery(t *testing.T, s *site, _ *gate) {
	nodes := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	s.pin(nodes...)
	s.addPolicy("gracePeriod: 1h")
	s.awaitBound(nodes...)
	for _, name := range nodes {
		s.removeNode(name)
	}
	s.awaitCounts(counts{Stale: 8, Held: 8})
	s.editPolicy("mode: Immediate")
	s.awaitCounts(counts{Stale: 8, Held: 8})

	var lastReturn time.Time
	for _, name := range nodes[:7] {
		lastReturn = time.Now().Truncate(time.Second)
		s.addNode(name, "machine-"+name, "")
		s.awaitBound(name)
	}
	status := s.awaitCounts(counts{Bound: 7, Stale: 1})
	assert.WithinRange(t, status.NextDeadline.Add(-10*time.Minute), lastReturn, time.Now())
	s.assertAlive(s.backends, nodes...)
}

func brokenProtector(_ *testing.T, s *site, _ *gate) {
	patient := *s
	patient.name = s.name + "-patient"
	s.pin("a")
	s.addPolicy("mode: Immediate")
	patient.addPolicy("gracePeriod: 720h, target: {namespaces: [" + s.name + "]}")
	s.awaitBound("a")
	patient.awaitBound("a")
	s.removeNode("a")
	patient.awaitRecord(s.backends, "a", true)

	for _, typo := range []string{`nodeName: "object.("`, `nodeName: object.spec.typo`, `nodeName: object.spec.nodeName, target: {kind: Bakend}`} {
		patient.editPolicy(typo)
		patient.awaitCondition("Degraded", "True")
		s.awaitStatus(func(t *assert.CollectT, status v1alpha1.CleanupPolicyStatus) {
			require.Len(t, status.Deletions, 1)
			assert.Contains(t, status.Deletions[0].Held, "CleanupPolicy "+patient.name+" has bound it, and now fails")
		})
	}
	s.assertAlive(s.backends, "a")
	s.remove(s.policies, patient.name)
	s.awaitGone(s.backends, "a")
}

func badExpressions(_ *testing.T, s *site, _ *gate) {
	s.pin("a")
	s.addPolicy("")
	s.awaitBound("a")
	s.removeNode("a")
	s.awaitRecord(s.backends, "a", true)

	s.editPolicy(`mode: Immediate, nodeName: "object.("`)
	s.awaitCondition("Ready", "False Invalid: spec.nodeName: 1:")
	s.editPolicy(`nodeName: object.spec.typo`)
	s.awaitCondition("Degraded", "True ExpressionFailed: Backend "+s.name+"/a: nodeName: no such key: typo")
	s.editPolicy(`nodeName: "''"`)
	s.awaitCounts(counts{Unbound: 1})
	s.assertAlive(s.backends, "a")
}

func unknownKind(t *testing.T, s *site, _ *gate) {
	s.addPolicy("target: {apiVersion: example.org/v1}")
	s.awaitCondition("Ready", "False UnknownKind: the cluster does not serve Backend in example.org/v1: install its CustomResourceDefinition")
	definition, err := os.ReadFile("testdata/backends.yaml")
	require.NoError(t, err)
	require.NoError(t, s.Cluster.Cluster.Apply(t.Context(), strings.ReplaceAll(string(definition), "example.com", "example.org")))
	s.awaitCondition("Ready", "True Enforcing")
}
