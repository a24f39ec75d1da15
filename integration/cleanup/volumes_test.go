package cleanup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

func (f *fixture) volumes() testenv.Resource { return f.Core("persistentvolumes", "") }

func (f *fixture) claims() testenv.Resource { return f.Core("persistentvolumeclaims", f.name) }

// addClaim adds a claim to the volume of the same name, and returns its UID.
func (f *fixture) addClaim(name string) string {
	return string(f.claims().Create(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s},
		spec: {volumeName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name).GetUID())
}

// addVolume adds a volume that is bound to the claim of the same name, or to none if claimUID is empty.
func (f *fixture) addVolume(name, source, claimUID string, hostnames ...string) {
	f.volumes().Create(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s, labels: {test: %s}}, spec: {%s: {path: /data},
		capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}}}`,
		name, f.name, source, strings.Join(hostnames, ","))
	if claimUID != "" {
		f.bindVolume(name, claimUID)
	}
}

func (f *fixture) bindVolume(name, claimUID string) {
	f.volumes().Patch(name, fmt.Sprintf("spec: {claimRef: {namespace: %s, name: %s, uid: %q}}", f.name, name, claimUID))
}

// addUser adds a pod that mounts the claim of the same name.
func (f *fixture) addUser(name, node, status string) {
	f.pods.Create(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s}, spec: {nodeName: %[2]s, containers: [{name: main, image: none}],
		initContainers: [{name: init, image: none}], volumes: [{name: data, persistentVolumeClaim: {claimName: %[1]s}}]}}`, name, f.node(node))
	f.pods.Patch(name, "status: "+status, "status")
}

// Every volume here is overdue, with the chart's rights. The node "new" has been replaced, and "gone" has not.
func volumesInUse(t *testing.T, f *fixture) {
	f.Helm(cleanupKinds("persistentvolumes", "persistentvolumeclaims"))
	f.addNode("new", "old-machine", "")
	f.addNode("gone", "gone-machine", "")
	for _, name := range []string{"running", "initialising", "cannot-mount", "finished", "reported", "waited", "protected"} {
		f.addVolume(name, "local", f.addClaim(name), f.hostname("new"))
	}
	f.addVolume("dead-pod", "local", f.addClaim("dead-pod"), f.hostname("gone"))
	f.addVolume("bound-late", "local", "", f.hostname("new"))
	f.addVolume("made-late", "local", "", f.hostname("gone"))
	pending := f.addClaim("bound-late")
	f.addUser("dead-pod", "gone", "{phase: Running}")
	f.addUser("reported", "new", "{phase: Running}")
	f.addUser("waited", "new", "{phase: Pending}")
	patient := *f
	patient.name = "claims"
	patient.addPolicy(fmt.Sprintf(`nodeName: '"%s"', target: {apiVersion: v1, kind: PersistentVolumeClaim, namespaces: [%s], when: object.metadata.name == "protected"}`, f.node("new"), f.name))
	patient.awaitRecord(f.claims(), "protected", false)

	p := example(f, "cleanup-local-volumes", "local-volumes")
	p.editPolicy("maxMissingNodes: 2, target: {selector: {matchLabels: {test: " + f.name + "}}}")
	for _, name := range []string{"running", "initialising", "cannot-mount", "finished", "reported", "waited", "protected", "dead-pod", "bound-late", "made-late"} {
		p.awaitRecord(f.volumes(), name, false)
	}
	time.Sleep(time.Second) // Creation times are in whole seconds, and the new Node must be younger than the pod "reported".
	f.removeNode("gone")
	f.removeNode("new")
	f.addNode("new", "new-machine", "")
	p.awaitCounts(counts{Stale: 10})

	f.bindVolume("bound-late", pending)
	f.bindVolume("made-late", f.addClaim("made-late"))
	f.addUser("running", "new", "{phase: Running}")
	f.addUser("initialising", "new", "{phase: Pending, initContainerStatuses: [{name: init, image: none, imageID: '', ready: false, restartCount: 0, state: {running: {}}}]}")
	f.addUser("cannot-mount", "new", "{phase: Pending}")
	f.addUser("finished", "new", "{phase: Succeeded}")
	f.pods.Patch("waited", fmt.Sprintf("status: {phase: Running, startTime: %q}", time.Now().Format(time.RFC3339)), "status")
	p.editPolicy("mode: Immediate")

	p.awaitCounts(counts{Bound: 4, Unbound: 1, Stale: 2, Blocked: 3})
	p.awaitStatus(func(t *assert.CollectT, status v1alpha1.CleanupPolicyStatus) {
		require.Greater(t, len(status.Failures), 1)
		assert.Contains(t, status.Failures[0].Message, "CleanupPolicy claims has bound its claim")
		assert.Equal(t, fmt.Sprintf("pod %s/reported uses it, and is reported to be running on node %s", f.name, f.node("new")), status.Failures[1].Message)
	})
	for _, in := range []testenv.Resource{f.volumes(), f.claims()} {
		f.assertAlive(in, "running", "initialising", "bound-late", "made-late", "reported", "waited", "protected")
		for _, name := range []string{"cannot-mount", "finished", "dead-pod"} {
			assert.NotNil(t, in.Get(name).GetDeletionTimestamp(), name)
		}
	}
	// The volume now belongs to the new machine, so it outlasts a restart of its pod.
	assert.Equal(t, "new-machine", p.awaitRecord(f.volumes(), "running", false).Machine.SystemUUID)

	f.pods.Patch("reported", "status: {phase: Failed}", "status")
	testenv.Eventually(t, func(t *assert.CollectT) { assert.NotNil(t, f.claims().Get("reported").GetDeletionTimestamp()) })
	f.policies.Delete(p.name)
	f.policies.Delete(patient.name)
}

func volumesOfLiveMachines(t *testing.T, f *fixture) {
	addNode := func(name, machine string) {
		f.addNode(name, machine, "")
		f.nodes.Patch(f.node(name), "status: {nodeInfo: {machineID: "+machine+"}}", "status")
	}
	addNode("replaced", "old-machine")
	addNode("short", "renamed-machine")
	f.addVolume("used-for-a-while", "local", f.addClaim("used-for-a-while"), f.hostname("replaced"))
	f.addVolume("renamed", "local", f.addClaim("renamed"), f.hostname("short"))
	p := example(f, "cleanup-local-volumes", "local-volumes")
	p.editPolicy("gracePeriod: 1m, maxMissingNodes: 2, target: {selector: {matchLabels: {test: " + f.name + "}}}")
	p.awaitCounts(counts{Bound: 2})
	p.awaitRecord(f.volumes(), "used-for-a-while", false)
	time.Sleep(time.Second) // Creation times are in whole seconds, and the new Nodes must be the younger.
	f.removeNode("replaced")
	f.removeNode("short")
	addNode("replaced", "new-machine")
	addNode("long", "renamed-machine")
	p.awaitCounts(counts{Stale: 2})

	f.addUser("used-for-a-while", "replaced", "{phase: Running}")
	p.awaitRecord(f.volumes(), "used-for-a-while", false)
	f.pods.Patch("used-for-a-while", "status: {phase: Succeeded}", "status")
	p.editPolicy("mode: Immediate")
	status := p.awaitCounts(counts{Bound: 1, Stale: 1})
	assert.Equal(t, "its machine is now node "+f.node("long")+", so its data is still there", status.Deletions[0].Held)
	f.assertAlive(f.volumes(), "used-for-a-while", "renamed")

	f.removeNode("long")
	p.awaitCounts(counts{Bound: 1, Blocked: 1})
	f.policies.Delete(p.name)
}
