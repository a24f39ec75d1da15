package cleanup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/dynamic"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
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
	for _, name := range []string{"running", "initialising", "cannot-mount", "finished", "reported", "waited", "protected"} {
		s.addVolume(name, "local", s.addClaim(name), s.hostname("new"))
	}
	s.addVolume("dead-pod", "local", s.addClaim("dead-pod"), s.hostname("gone"))
	s.addVolume("bound-late", "local", "", s.hostname("new"))
	s.addVolume("made-late", "local", "", s.hostname("gone"))
	pending := s.addClaim("bound-late")
	s.addUser("dead-pod", "gone", "{phase: Running}")
	s.addUser("reported", "new", "{phase: Running}")
	s.addUser("waited", "new", "{phase: Pending}")
	patient := *s
	patient.name = "claims"
	patient.addPolicy(fmt.Sprintf(`nodeName: '"%s"', target: {apiVersion: v1, kind: PersistentVolumeClaim, namespaces: [%s], when: object.metadata.name == "protected"}`, s.node("new"), s.name))
	patient.awaitRecord(s.claims(), "protected", false)

	p := example(s, "cleanup-local-volumes.yaml", "local-volumes")
	p.editPolicy("maxMissingNodes: 2, target: {selector: {matchLabels: {site: " + s.name + "}}}")
	for _, name := range []string{"running", "initialising", "cannot-mount", "finished", "reported", "waited", "protected", "dead-pod", "bound-late", "made-late"} {
		p.awaitRecord(s.volumes(), name, false)
	}
	time.Sleep(time.Second) // Creation times are in whole seconds, and the new Node must be younger than the pod "reported".
	s.removeNode("gone")
	s.removeNode("new")
	s.addNode("new", "new-machine", "")
	p.awaitCounts(counts{Stale: 10})

	s.bindVolume("bound-late", pending)
	s.bindVolume("made-late", s.addClaim("made-late"))
	s.addUser("running", "new", "{phase: Running}")
	s.addUser("initialising", "new", "{phase: Pending, initContainerStatuses: [{name: init, image: none, imageID: '', ready: false, restartCount: 0, state: {running: {}}}]}")
	s.addUser("cannot-mount", "new", "{phase: Pending}")
	s.addUser("finished", "new", "{phase: Succeeded}")
	s.patch(s.pods, "waited", fmt.Sprintf("status: {phase: Running, startTime: %q}", time.Now().Format(time.RFC3339)), "status")
	p.editPolicy("mode: Immediate")

	p.awaitCounts(counts{Bound: 4, Unbound: 1, Stale: 2, Blocked: 3})
	p.awaitStatus(func(t *assert.CollectT, status v1alpha1.CleanupPolicyStatus) {
		require.Greater(t, len(status.Failures), 1)
		assert.Contains(t, status.Failures[0].Message, "CleanupPolicy claims has bound its claim")
		assert.Equal(t, fmt.Sprintf("pod %s/reported uses it, and is reported to be running on node %s", s.name, s.node("new")), status.Failures[1].Message)
	})
	for _, in := range []dynamic.ResourceInterface{s.volumes(), s.claims()} {
		s.assertAlive(in, "running", "initialising", "bound-late", "made-late", "reported", "waited", "protected")
		for _, name := range []string{"cannot-mount", "finished", "dead-pod"} {
			assert.NotNil(t, s.get(in, name).GetDeletionTimestamp(), name)
		}
	}
	// The volume now belongs to the new machine, so it outlasts a restart of its pod.
	assert.Equal(t, "new-machine", p.awaitRecord(s.volumes(), "running", false).Machine.SystemUUID)

	s.patch(s.pods, "reported", "status: {phase: Failed}", "status")
	clustertest.Eventually(t, func(t *assert.CollectT) { assert.NotNil(t, s.get(s.claims(), "reported").GetDeletionTimestamp()) })
	s.remove(s.policies, p.name)
	s.remove(s.policies, patient.name)
}

func volumesOfLiveMachines(t *testing.T, s *site) {
	addNode := func(name, machine string) {
		s.addNode(name, machine, "")
		s.patch(s.core("nodes", ""), s.node(name), "status: {nodeInfo: {machineID: "+machine+"}}", "status")
	}
	addNode("replaced", "old-machine")
	addNode("short", "renamed-machine")
	s.addVolume("used-for-a-while", "local", s.addClaim("used-for-a-while"), s.hostname("replaced"))
	s.addVolume("renamed", "local", s.addClaim("renamed"), s.hostname("short"))
	p := example(s, "cleanup-local-volumes.yaml", "local-volumes")
	p.editPolicy("gracePeriod: 1m, maxMissingNodes: 2, target: {selector: {matchLabels: {site: " + s.name + "}}}")
	p.awaitCounts(counts{Bound: 2})
	p.awaitRecord(s.volumes(), "used-for-a-while", false)
	time.Sleep(time.Second) // Creation times are in whole seconds, and the new Nodes must be the younger.
	s.removeNode("replaced")
	s.removeNode("short")
	addNode("replaced", "new-machine")
	addNode("long", "renamed-machine")
	p.awaitCounts(counts{Stale: 2})

	s.addUser("used-for-a-while", "replaced", "{phase: Running}")
	p.awaitRecord(s.volumes(), "used-for-a-while", false)
	s.patch(s.pods, "used-for-a-while", "status: {phase: Succeeded}", "status")
	p.editPolicy("mode: Immediate")
	status := p.awaitCounts(counts{Bound: 1, Stale: 1})
	assert.Equal(t, "its machine is now node "+s.node("long")+", so its data is still there", status.Deletions[0].Held)
	s.assertAlive(s.volumes(), "used-for-a-while", "renamed")

	s.removeNode("long")
	p.awaitCounts(counts{Bound: 1, Blocked: 1})
	s.remove(s.policies, p.name)
}
