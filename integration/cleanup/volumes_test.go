package cleanup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/dynamic"

	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

func (s *site) volumes() dynamic.ResourceInterface { return s.core("persistentvolumes", "") }

func (s *site) claims() dynamic.ResourceInterface { return s.core("persistentvolumeclaims", s.name) }

// addClaim adds a claim to the volume of the same name, and returns its UID.
func (s *site) addClaim(name string) string {
	return string(s.create(s.claims(), `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s},
		spec: {volumeName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name).GetUID())
}

// addVolume adds a volume that is bound to the claim of the same name, or to none if claimUID is empty.
func (s *site) addVolume(name, source, claimUID string, hostnames ...string) {
	s.create(s.volumes(), `{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s, labels: {site: %s}}, spec: {%s: {path: /data},
		capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}}}`,
		name, s.name, source, strings.Join(hostnames, ","))
	if claimUID != "" {
		s.bindVolume(name, claimUID)
	}
}

func (s *site) bindVolume(name, claimUID string) {
	s.patch(s.volumes(), name, fmt.Sprintf("spec: {claimRef: {namespace: %s, name: %s, uid: %q}}", s.name, name, claimUID))
}

// addUser adds a pod that mounts the claim of the same name.
func (s *site) addUser(name, node, status string) {
	s.create(s.pods, `{apiVersion: v1, kind: Pod, metadata: {name: %[1]s}, spec: {nodeName: %[2]s, containers: [{name: main, image: none}],
		initContainers: [{name: init, image: none}], volumes: [{name: data, persistentVolumeClaim: {claimName: %[1]s}}]}}`, name, s.node(node))
	s.patch(s.pods, name, "status: "+status, "status")
}

// Every volume here is overdue, with the chart's rights. The node "new" has been replaced, and "gone" has not.
func volumesInUse(t *testing.T, s *site) {
	require.NoError(t, s.Helm(t.Context(), cleanupKinds("persistentvolumes", "persistentvolumeclaims")))
	s.addNode("new", "old-machine", "")
	s.addNode("gone", "gone-machine", "")
	for _, name := range []string{"running", "initialising", "cannot-mount", "finished", "reported"} {
		s.addVolume(name, "local", s.addClaim(name), s.hostname("new"))
	}
	s.addVolume("dead-pod", "local", s.addClaim("dead-pod"), s.hostname("gone"))
	s.addVolume("bound-late", "local", "", s.hostname("new"))
	s.addVolume("made-late", "local", "", s.hostname("gone"))
	pending := s.addClaim("bound-late")
	s.addUser("dead-pod", "gone", "{phase: Running}")
	s.addUser("reported", "new", "{phase: Running}")

	p := example(s, "cleanup-local-volumes.yaml", "local-volumes")
	p.editPolicy("maxMissingNodes: 2, target: {selector: {matchLabels: {site: " + s.name + "}}}")
	for _, name := range []string{"running", "initialising", "cannot-mount", "finished", "reported", "dead-pod", "bound-late", "made-late"} {
		p.awaitRecord(s.volumes(), name, false)
	}
	time.Sleep(time.Second) // Creation times are in whole seconds, and the new Node must be younger than the pod "reported".
	s.removeNode("gone")
	s.removeNode("new")
	s.addNode("new", "new-machine", "")
	p.awaitCounts(counts{Stale: 8})

	s.bindVolume("bound-late", pending)
	s.bindVolume("made-late", s.addClaim("made-late"))
	s.addUser("running", "new", "{phase: Running}")
	s.addUser("initialising", "new", "{phase: Pending, initContainerStatuses: [{name: init, image: none, imageID: '', ready: false, restartCount: 0, state: {running: {}}}]}")
	s.addUser("cannot-mount", "new", "{phase: Pending}")
	s.addUser("finished", "new", "{phase: Succeeded}")
	p.editPolicy("mode: Immediate")

	p.awaitCounts(counts{Bound: 3, Unbound: 1, Stale: 1, Blocked: 3})
	p.awaitCondition("Degraded", fmt.Sprintf("PersistentVolume reported: pod %s/reported uses it, and is reported to be running on node %s", s.name, s.node("new")))
	for _, in := range []dynamic.ResourceInterface{s.volumes(), s.claims()} {
		s.assertAlive(in, "running", "initialising", "bound-late", "made-late", "reported")
		for _, name := range []string{"cannot-mount", "finished", "dead-pod"} {
			assert.NotNil(t, s.get(in, name).GetDeletionTimestamp(), name)
		}
	}
	// The volume now belongs to the new machine, so it outlasts a restart of its pod.
	assert.Equal(t, "new-machine", p.awaitRecord(s.volumes(), "running", false).Machine.SystemUUID)

	s.patch(s.pods, "reported", "status: {phase: Failed}", "status")
	clustertest.Eventually(t, func(t *assert.CollectT) { assert.NotNil(t, s.get(s.claims(), "reported").GetDeletionTimestamp()) })
	s.remove(s.policies, p.name)
}
