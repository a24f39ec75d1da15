package cleanup

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

func cleanupKinds(resources ...string) string {
	var kinds []string
	for _, resource := range resources {
		name, group, _ := strings.Cut(resource, ".")
		kinds = append(kinds, fmt.Sprintf(`{"apiGroup": %q, "resource": %q}`, group, name))
	}
	return "--set-json=cleanupKinds=[" + strings.Join(kinds, ",") + "]"
}

// example applies a shipped example, and returns a copy of the fixture that has the example's policy as its own.
func example(f *fixture, file, name string) *fixture {
	f.ApplyExamples(file)
	applied := *f
	applied.name = name
	return &applied
}

// The shipped examples, run by the real programs with the chart's rights.
func testExamples(t *testing.T, c *testenv.Cluster) {
	c.Install(cleanupKinds("persistentvolumes"))
	c.StartServices()
	t.Run("local volumes", func(t *testing.T) { localVolumes(newFixture(t, c)) })
	t.Run("volumes in use", func(t *testing.T) { volumesInUse(t, newFixture(t, c)) })
	t.Run("volumes of live machines", func(t *testing.T) { volumesOfLiveMachines(t, newFixture(t, c)) })
	t.Run("custom resource", func(t *testing.T) { customResource(newFixture(t, c)) })
}

func customResource(f *fixture) {
	f.pin("a")
	f.backends.Create(`{apiVersion: example.com/v1, kind: Backend, metadata: {name: unplaced}}`)
	f.addPod("worker", "a", "a", corev1.PodRunning, ours)
	p := example(f, "cleanup-custom-resource", "backends")
	p.editPolicy(fmt.Sprintf("target: {namespaces: [%s]}", f.name))

	p.awaitCondition("Ready", `False MissingRights: grant the planner list and watch on backends.example.com: add {apiGroup: "example.com", resource: backends}`)
	f.Helm(cleanupKinds("backends.example.com"))
	p.awaitCondition("Ready", `False MissingRights: grant the planner list and watch on pods`)
	f.Helm(cleanupKinds("backends.example.com", "pods"))
	p.awaitCondition("Ready", "True Enforcing")
	p.awaitBound("a")

	f.removeNode("a")
	f.pods.Delete("worker")
	f.pods.AwaitGone("worker")
	p.awaitCounts(counts{Unbound: 1, Stale: 1})
	p.editPolicy("mode: Immediate")
	f.backends.AwaitGone("a")
	f.assertAlive(f.backends, "unplaced")
}

func localVolumes(f *fixture) {
	volumes, claims := f.volumes(), f.claims()
	f.addNode("a", "machine-a", "")
	f.addNode("b", "machine-b", "")
	f.addVolume("lost", "local", f.addClaim("lost"), f.hostname("a"))
	f.addVolume("released", "local", "an-earlier-claim", f.hostname("a"))
	f.addClaim("released")
	f.addVolume("kept", "local", f.addClaim("kept"), f.hostname("b"))
	f.addVolume("shared", "local", f.addClaim("shared"), f.hostname("a"), f.hostname("b"))
	f.addVolume("not-local", "hostPath", f.addClaim("not-local"), f.hostname("a"))

	p := example(f, "cleanup-local-volumes", "local-volumes")
	p.awaitCondition("Ready", "True Enforcing: targets are deleted after their node has gone; their pods are not reaped")
	p.awaitRecord(volumes, "lost", false)
	p.awaitRecord(volumes, "released", false)
	f.removeNode("a")
	f.addNode("a", "a-new-machine", "")
	p.awaitCounts(counts{Bound: 1, Unbound: 1, Stale: 2})

	p.editPolicy("mode: Immediate")
	p.awaitCondition("Ready", `False MissingRights: grant the executor delete on persistentvolumeclaims`)
	f.assertAlive(volumes, "lost")
	f.Helm(cleanupKinds("persistentvolumes", "persistentvolumeclaims"))
	p.awaitCounts(counts{Bound: 1, Unbound: 1, Blocked: 2})
	p.awaitCondition("Ready", "True")

	// No controller runs here to lift Kubernetes' own protection finalizers.
	for _, in := range []testenv.Resource{claims, volumes} {
		in.Patch("lost", "metadata: {finalizers: null}")
		in.AwaitGone("lost")
	}
	f.assertAlive(claims, "released", "kept", "shared", "not-local")
	f.assertAlive(volumes, "kept", "shared", "not-local")
	f.policies.Delete(p.name)
}
