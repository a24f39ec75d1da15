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
	"github.com/nodemuster/nodemuster/integration/testenv"
)

func testLifecycle(t *testing.T, c *testenv.Cluster) {
	proxy := newExecutorProxy(t, c)
	planner := c.StartPlanner("--executor=" + proxy.listen(t))
	t.Cleanup(func() { assert.NoError(t, planner.Stop()) })

	for name, test := range map[string]func(*testing.T, *fixture, *executorProxy){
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
			test(t, newFixture(t, c), proxy)
		})
	}
}

func mixedFleet(t *testing.T, f *fixture, _ *executorProxy) {
	for name, providerID := range map[string]string{"aws": "aws:///zone/i-1", "oci": "ocid1.instance.oc1..a", "gce": "gce://p/z/n", "metal": "", "stays": "aws:///zone/i-2"} {
		f.addNode(name, name, providerID)
		f.addBackend(name)
	}
	f.addBackend("typo")
	f.addPolicy("cloudGracePeriod: 1s, maxMissingNodes: 100%")
	f.awaitBound("aws", "oci", "gce", "metal", "stays")
	for _, name := range []string{"gce", "metal", "aws", "oci"} {
		f.removeNode(name)
	}

	f.backends.AwaitGone("aws", "oci")
	status := f.awaitCounts(counts{Bound: 1, Unbound: 1, Stale: 2})
	f.assertAlive(f.backends, "gce", "metal", "stays", "typo")
	assert.WithinDuration(t, f.awaitRecord(f.backends, "gce", true).Stale.Since.Add(24*time.Hour), status.NextDeadline.Time, time.Second)
	assert.Equal(t, []v1alpha1.TargetFailure{{
		Object: "Backend " + f.name + "/typo", Reason: "Unbound", Message: fmt.Sprintf("nodeName gave %q, and there is no such node", f.node("typo")),
	}}, status.Failures)
	f.AwaitEvents(f.name, "aws", "Normal Bound", "Normal Stale", "Normal Deleted")
}

func hostnames(t *testing.T, f *fixture, _ *executorProxy) {
	f.pin("goes", "relabelled")
	f.addPolicy(byHostname + "mode: Immediate, maxMissingNodes: 100%")
	assert.Equal(t, f.node("goes"), f.awaitRecord(f.backends, "goes", false).Node)
	f.awaitBound("relabelled")

	f.nodes.Patch(f.node("relabelled"), "metadata: {labels: {kubernetes.io/hostname: null}}")
	f.removeNode("goes")
	f.backends.AwaitGone("goes")
	f.awaitCounts(counts{Bound: 1})
	f.awaitBound("relabelled")
}

func returns(_ *testing.T, f *fixture, _ *executorProxy) {
	f.pin("a")
	f.addPolicy("")
	f.awaitBound("a")
	for _, machine := range []string{"machine-a", "another"} {
		f.removeNode("a")
		f.awaitRecord(f.backends, "a", true)
		f.addNode("a", machine, "")
		f.awaitBound("a")
	}
	f.AwaitEvents(f.name, "a", "Normal Bound", "Normal Stale", "Normal NodeReturned", "Normal Stale", "Warning NodeReplaced")
}

// race removes a target's node, and lets something happen after its delete has been planned.
func race(f *fixture, proxy *executorProxy, fields string, meanwhile func()) string {
	f.t.Helper()
	f.pin("a")
	f.addPolicy(fields + "mode: Immediate")
	f.awaitBound("a")
	return outcome(proxy.pauseDelete(f, func() { f.removeNode("a") }, meanwhile))
}

func outcome(result *pb.ApplyResponse) string {
	return strings.TrimPrefix(result.GetOutcome().String(), "OUTCOME_") + ": " + result.GetMessage()
}

func lateReturn(t *testing.T, f *fixture, proxy *executorProxy) {
	assert.Equal(t, "STALE: node "+f.node("a")+" exists", race(f, proxy, "deleteIfReplaced: true, ", func() { f.addNode("a", "machine-a", "") }))
	f.awaitBound("a")
}

func lateHostname(t *testing.T, f *fixture, proxy *executorProxy) {
	assert.Equal(t, "STALE: node "+f.node("renamed")+" exists", race(f, proxy, byHostname, func() {
		f.nodes.Create(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %s}}}`, f.node("renamed"), f.hostname("a"))
	}))
	assert.Equal(t, f.node("renamed"), f.awaitRecord(f.backends, "a", false).Node)
}

func lateRecreation(t *testing.T, f *fixture, proxy *executorProxy) {
	assert.Equal(t, "GONE: the object no longer exists", race(f, proxy, "", func() {
		// As a restore would, this brings back the record and its mark.
		backup := f.backends.Get("a")
		f.backends.Delete("a")
		f.backends.Restore(backup)
	}))
	f.awaitCounts(counts{Unbound: 1})
	testenv.Eventually(t, func(t *assert.CollectT) { assert.Empty(t, f.backends.Get("a").GetLabels()) })
	assert.Empty(t, f.backends.Get("a").GetAnnotations())
}

func lateDryRun(t *testing.T, f *fixture, proxy *executorProxy) {
	assert.Equal(t, "STALE: the policy is now at generation 2", race(f, proxy, "", func() { f.editPolicy("dryRun: true") }))
	status := f.awaitCounts(counts{Stale: 1})
	assert.Equal(t, []v1alpha1.Deletion{{Object: "Backend " + f.name + "/a", Node: f.node("a"), At: status.NextDeadline}}, status.Deletions)
	f.assertAlive(f.backends, "a")
}

func failingCheck(t *testing.T, f *fixture, proxy *executorProxy) {
	assert.Contains(t, race(f, proxy, "", func() { proxy.faults.Store(f.node("a"), http.StatusInternalServerError) }), "FAILED: checking the node")
	f.awaitCondition("Degraded", "True DeleteFailed: Backend "+f.name+"/a: checking the node")
	f.assertAlive(f.backends, "a")

	proxy.faults.Delete(f.node("a"))
	f.backends.AwaitGone("a")
	f.awaitCondition("Degraded", "False")
}

func blocked(t *testing.T, f *fixture, _ *executorProxy) {
	f.pin("a")
	f.backends.Patch("a", "metadata: {finalizers: [example.com/drain]}")
	f.addPolicy("mode: Immediate, podFinalizers: [example.com/drain]")
	f.awaitBound("a")
	f.removeNode("a")
	f.awaitCondition("Degraded", "True Blocked: Backend "+f.name+"/a: its deletion waits for finalizers: example.com/drain")
	f.AwaitEvents(f.name, "a", "Normal Bound", "Normal Stale", "Warning Blocked")

	deleted := f.backends.Get("a")
	f.addNode("a", "machine-a", "")
	f.addBackend("later")
	f.addNode("later", "", "")
	f.awaitBound("later")
	f.awaitCounts(counts{Bound: 1, Blocked: 1})
	assert.Equal(t, deleted, f.backends.Get("a"), "nothing is written after the delete")

	f.backends.Patch("a", "metadata: {finalizers: null}")
	f.AwaitEvents(f.name, "a", "Normal Bound", "Normal Stale", "Warning Blocked", "Normal Deleted")
}

const ours, theirs = "example.com/do-not-force-delete", "example.com/theirs"

func reaping(t *testing.T, f *fixture, _ *executorProxy) {
	f.pin("gone", "lives")
	f.backends.Patch("lives", "metadata: {finalizers: [example.com/drain]}")
	f.addPod("running", "gone", "gone", corev1.PodRunning, ours)
	f.addPod("finished", "gone", "gone", corev1.PodSucceeded, ours)
	f.addPod("terminating", "gone", "gone", corev1.PodPending, ours)
	f.addPod("guarded", "gone", "gone", corev1.PodFailed, ours+","+theirs)
	f.addPod("elsewhere", "gone", "lives", corev1.PodFailed, ours)
	f.addPod("strangers", "lives", "gone", corev1.PodFailed, ours)
	f.addPod("dead", "lives", "lives", corev1.PodFailed, ours)
	f.addPod("dying", "lives", "lives", corev1.PodRunning, ours)
	f.addPod("done", "lives", "lives", corev1.PodSucceeded, ours)
	for _, name := range []string{"terminating", "dead", "dying"} {
		f.pods.Delete(name)
	}
	f.addPolicy("podFinalizers: [" + ours + "]")
	f.awaitBound("gone", "lives")

	f.removeNode("gone")
	f.pods.AwaitGone("finished", "terminating")
	f.AwaitEvents(f.name, "finished", "Normal Reaped")
	f.AwaitEvents(f.name, "guarded", "Warning Blocked")
	f.awaitCounts(counts{Bound: 1, Stale: 1, Blocked: 1})
	f.awaitCondition("Degraded", fmt.Sprintf("True Blocked: Pod %[1]s/guarded: it belongs to Backend %[1]s/gone, and node %s is gone; "+
		"its deletion waits for finalizers that spec.podFinalizers does not list: %s", f.name, f.node("gone"), theirs))
	assert.Equal(t, []string{theirs}, f.pods.Get("guarded").GetFinalizers())
	assert.Equal(t, []string{ours}, f.pods.Get("dead").GetFinalizers())

	f.pods.Patch("guarded", "metadata: {finalizers: null}")
	f.backends.Delete("lives")
	f.pods.AwaitGone("dead")
	f.awaitCounts(counts{Bound: 1, Stale: 1})
	f.assertAlive(f.backends, "gone")
	f.assertAlive(f.pods, "running", "elsewhere", "strangers", "done")
	assert.Equal(t, []string{ours}, f.pods.Get("dying").GetFinalizers())
}

func reapingAfterwards(_ *testing.T, f *fixture, _ *executorProxy) {
	f.pin("a")
	f.addPod("worker", "a", "a", corev1.PodRunning, ours)
	f.addPolicy("mode: Immediate, podFinalizers: [" + ours + "]")
	f.awaitBound("a")
	f.removeNode("a")
	f.backends.AwaitGone("a")
	f.awaitCounts(counts{})
	f.pods.Delete("worker") // As the garbage collector would.
	f.pods.AwaitGone("worker")
}

func podTarget(_ *testing.T, f *fixture, _ *executorProxy) {
	f.pin("a")
	f.addPod("worker", "a", "a", corev1.PodRunning, "")
	f.addPolicy("mode: Immediate, target: {apiVersion: v1, kind: Pod}")
	f.awaitRecord(f.pods, "worker", false)
	f.removeNode("a")
	f.pods.AwaitGone("worker")
}

func outage(_ *testing.T, f *fixture, _ *executorProxy) {
	f.pin("a", "b", "c", "d")
	f.addPod("worker", "c", "c", corev1.PodFailed, "")
	f.addPolicy("gracePeriod: 1h")
	f.awaitBound("a", "b", "c", "d")
	for _, name := range []string{"a", "b", "c"} {
		f.removeNode(name)
		f.awaitRecord(f.backends, name, true)
	}
	f.editPolicy("mode: Immediate")
	f.awaitCounts(counts{Bound: 1, Stale: 3, Held: 3})
	f.awaitCondition("Degraded", "True TooManyMissingNodes: 3 of 4 nodes are missing and maxMissingNodes (25%) allows 1")
	f.assertAlive(f.backends, "a", "b", "c")
	f.assertAlive(f.pods, "worker")

	f.editPolicy("maxMissingNodes: 3")
	f.backends.AwaitGone("a", "b", "c")
	f.pods.AwaitGone("worker")
	f.awaitCondition("Degraded", "False")
}

func recovery(t *testing.T, f *fixture, _ *executorProxy) {
	nodes := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	f.pin(nodes...)
	f.addPolicy("gracePeriod: 1h")
	f.awaitBound(nodes...)
	for _, name := range nodes {
		f.removeNode(name)
	}
	f.awaitCounts(counts{Stale: 8, Held: 8})
	f.editPolicy("mode: Immediate")
	f.awaitCounts(counts{Stale: 8, Held: 8})

	var lastReturn time.Time
	for _, name := range nodes[:7] {
		lastReturn = time.Now().Truncate(time.Second)
		f.addNode(name, "machine-"+name, "")
		f.awaitBound(name)
	}
	status := f.awaitCounts(counts{Bound: 7, Stale: 1})
	assert.WithinRange(t, status.NextDeadline.Add(-10*time.Minute), lastReturn, time.Now())
	f.assertAlive(f.backends, nodes...)
}

func brokenProtector(_ *testing.T, f *fixture, _ *executorProxy) {
	patient := *f
	patient.name = f.name + "-patient"
	f.pin("a")
	f.addPolicy("mode: Immediate")
	patient.addPolicy("gracePeriod: 720h, target: {namespaces: [" + f.name + "]}")
	f.awaitBound("a")
	patient.awaitBound("a")
	f.removeNode("a")
	patient.awaitRecord(f.backends, "a", true)

	for _, typo := range []string{`nodeName: "object.("`, `nodeName: object.spec.typo`, `nodeName: object.spec.nodeName, target: {kind: Bakend}`} {
		patient.editPolicy(typo)
		patient.awaitCondition("Degraded", "True")
		f.awaitStatus(func(t *assert.CollectT, status v1alpha1.CleanupPolicyStatus) {
			require.Len(t, status.Deletions, 1)
			assert.Contains(t, status.Deletions[0].Held, "CleanupPolicy "+patient.name+" has bound it, and now fails")
		})
	}
	f.assertAlive(f.backends, "a")
	f.policies.Delete(patient.name)
	f.backends.AwaitGone("a")
}

func badExpressions(_ *testing.T, f *fixture, _ *executorProxy) {
	f.pin("a")
	f.addPolicy("")
	f.awaitBound("a")
	f.removeNode("a")
	f.awaitRecord(f.backends, "a", true)

	f.editPolicy(`mode: Immediate, nodeName: "object.("`)
	f.awaitCondition("Ready", "False Invalid: spec.nodeName: 1:")
	f.editPolicy(`nodeName: object.spec.typo`)
	f.awaitCondition("Degraded", "True ExpressionFailed: Backend "+f.name+"/a: nodeName: no such key: typo")
	f.editPolicy(`nodeName: "''"`)
	f.awaitCounts(counts{Unbound: 1})
	f.assertAlive(f.backends, "a")
}

func unknownKind(t *testing.T, f *fixture, _ *executorProxy) {
	f.addPolicy("target: {apiVersion: example.org/v1}")
	f.awaitCondition("Ready", "False UnknownKind: the cluster does not serve Backend in example.org/v1: install its CustomResourceDefinition")
	definition, err := os.ReadFile(testenv.BackendCRD)
	require.NoError(t, err)
	f.Apply(strings.ReplaceAll(string(definition), "example.com", "example.org"))
	f.awaitCondition("Ready", "True Enforcing")
}
