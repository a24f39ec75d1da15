package cleanup

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

func cleanupKinds(resources ...string) string {
	var kinds []string
	for _, resource := range resources {
		name, group, _ := strings.Cut(resource, ".")
		kinds = append(kinds, fmt.Sprintf(`{"apiGroup": %q, "resource": %q}`, group, name))
	}
	return "--set-json=cleanupKinds=[" + strings.Join(kinds, ",") + "]"
}

// example returns a site whose policy is a shipped example. The site's nodes and namespace keep their own names.
func example(s *site, file, name string) *site {
	s.Kubectl("apply", "--filename="+filepath.Join(testenv.Root(), "deploy", "examples", file))
	applied := *s
	applied.name = name
	return &applied
}

// The shipped examples, run by the real programs with the chart's rights.
func testExamples(t *testing.T, c *clustertest.Cluster) {
	c.Install(cleanupKinds("persistentvolumes"))
	c.StartPlanner("--executor=" + c.StartExecutor().Address)
	t.Run("local volumes", func(t *testing.T) { localVolumes(t, newSite(t, clustertest.Use(t, c.Cluster))) })
	t.Run("volumes in use", func(t *testing.T) { volumesInUse(t, newSite(t, clustertest.Use(t, c.Cluster))) })
	t.Run("volumes of live machines", func(t *testing.T) { volumesOfLiveMachines(t, newSite(t, clustertest.Use(t, c.Cluster))) })
	t.Run("custom resource", func(t *testing.T) { customResource(t, newSite(t, clustertest.Use(t, c.Cluster))) })
}

func customResource(t *testing.T, s *site) {
	s.pin("a")
	s.create(s.backends, `{apiVersion: example.com/v1, kind: Backend, metadata: {name: unplaced}}`)
	s.addPod("worker", "a", "a", corev1.PodRunning, ours)
	p := example(s, "cleanup-custom-resource.yaml", "backends")
	p.editPolicy(fmt.Sprintf("target: {namespaces: [%s]}", s.name))

	p.awaitCondition("Ready", `False MissingRights: grant the planner list and watch on backends.example.com: add {apiGroup: "example.com", resource: backends}`)
	require.NoError(t, s.Helm(t.Context(), cleanupKinds("backends.example.com")))
	p.awaitCondition("Ready", `False MissingRights: grant the planner list and watch on pods`)
	require.NoError(t, s.Helm(t.Context(), cleanupKinds("backends.example.com", "pods")))
	p.awaitCondition("Ready", "True Enforcing")
	p.awaitBound("a")

	s.removeNode("a")
	s.remove(s.pods, "worker")
	s.awaitGone(s.pods, "worker")
	p.awaitCounts(counts{Unbound: 1, Stale: 1})
	p.editPolicy("mode: Immediate")
	s.awaitGone(s.backends, "a")
	s.assertAlive(s.backends, "unplaced")
}

func localVolumes(t *testing.T, s *site) {
	volumes, claims := s.volumes(), s.claims()
	s.addNode("a", "machine-a", "")
	s.addNode("b", "machine-b", "")
	s.addVolume("lost", "local", s.addClaim("lost"), s.hostname("a"))
	s.addVolume("released", "local", "an-earlier-claim", s.hostname("a"))
	s.addClaim("released")
	s.addVolume("kept", "local", s.addClaim("kept"), s.hostname("b"))
	s.addVolume("shared", "local", s.addClaim("shared"), s.hostname("a"), s.hostname("b"))
	s.addVolume("not-local", "hostPath", s.addClaim("not-local"), s.hostname("a"))

	p := example(s, "cleanup-local-volumes.yaml", "local-volumes")
	p.awaitCondition("Ready", "True Enforcing: targets are deleted after their node has gone; their pods are not reaped")
	p.awaitRecord(volumes, "lost", false)
	p.awaitRecord(volumes, "released", false)
	s.removeNode("a")
	s.addNode("a", "a-new-machine", "")
	p.awaitCounts(counts{Bound: 1, Unbound: 1, Stale: 2})

	p.editPolicy("mode: Immediate")
	p.awaitCondition("Ready", `False MissingRights: grant the executor delete on persistentvolumeclaims`)
	s.assertAlive(volumes, "lost")
	require.NoError(t, s.Helm(t.Context(), cleanupKinds("persistentvolumes", "persistentvolumeclaims")))
	p.awaitCounts(counts{Bound: 1, Unbound: 1, Blocked: 2})
	p.awaitCondition("Ready", "True")

	// No controller runs here to lift Kubernetes' own protection finalizers.
	for _, in := range []dynamic.ResourceInterface{claims, volumes} {
		s.patch(in, "lost", "metadata: {finalizers: null}")
		s.awaitGone(in, "lost")
	}
	s.assertAlive(claims, "released", "kept", "shared", "not-local")
	s.assertAlive(volumes, "kept", "shared", "not-local")
	s.remove(s.policies, p.name)
}
