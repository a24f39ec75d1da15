package network

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var networkCRD = filepath.Join(testenv.Chart(), "crds", "nodemuster.io_devicenetworks.yaml")

// awaitKept waits until the attachment has lost its remote owner, and checks that it is otherwise as it was.
func (r *rig) awaitKept(was *unstructured.Unstructured) {
	r.t.Helper()
	clustertest.Eventually(r.t, func(t *assert.CollectT) {
		live := r.attachment(r.name)
		require.NotNil(t, live)
		assert.Zero(t, ownership.RemoteOwnerOf(live))
		assert.Equal(t, was.GetUID(), live.GetUID())
		assert.Equal(t, config(was), config(live))
	})
}

// dependents lists the ControllerRevisions that stand for the test's attachment.
func (r *rig) dependents() (names []string) {
	r.t.Helper()
	list, err := r.Client.AppsV1().ControllerRevisions(install).List(r.t.Context(), metav1.ListOptions{})
	require.NoError(r.t, err)
	for _, revision := range list.Items {
		if string(revision.Data.Raw) == `{"attachment":"`+r.name+"/"+r.name+`"}` {
			names = append(names, revision.Name)
		}
	}
	return names
}

// Here the test plays the garbage collector, and leaves the dependent owned, so only the planner's watch can tell.
func TestAnOrphanInAnotherNamespaceStays(t *testing.T) {
	r := newRig(t)
	was := r.placeElsewhere()
	r.Kubectl("delete", "devicenetwork", r.name, "--namespace="+install, "--cascade=orphan", "--wait=false")
	r.patch(networks, install, "metadata: {finalizers: null}")
	r.awaitKept(was)
	r.withPlannerDown(func() {})
	r.catchUp()
	r.awaitKept(was)

	assert.Equal(t, was.GetUID(), r.placeElsewhere().GetUID(), "a new network adopts it")
	r.delete(networks, install)
	r.awaitNoAttachment(r.name)
}

func TestARestoredAttachmentWaitsForItsNetwork(t *testing.T) {
	r := newRig(t)
	backup := r.placeElsewhere()
	r.delete(networks, install)
	r.awaitNoAttachment(r.name)

	restored := r.restore(backup)
	r.catchUp()
	r.withPlannerDown(func() {})
	r.catchUp()
	assert.Equal(t, restored, r.attachment(r.name))

	assert.Equal(t, restored.GetUID(), r.placeElsewhere().GetUID())
	r.delete(networks, install)
	r.awaitNoAttachment(r.name)
}

func TestDeletingTheCRDKeepsAttachmentsElsewhere(t *testing.T) {
	watched, unwatched := newRig(t), newRig(t)
	reinstall := func() {
		watched.Kubectl("delete", "--filename="+networkCRD)
		watched.InstallCRDs(networkCRD)
	}
	was := watched.placeElsewhere()
	reinstall()
	watched.awaitKept(was)

	was = unwatched.placeElsewhere()
	unwatched.withPlannerDown(reinstall)
	unwatched.awaitKept(was)
}

// A namespace's deletion cannot be undone, so this test has a cluster of its own.
func TestDeletingTheInstallsNamespaceKeepsAttachmentsElsewhere(t *testing.T) {
	r := &rig{Cluster: clustertest.Start(t), t: t, name: "team"}
	r.InstallCRDs(multusCRD)
	r.createNamespace(r.name)
	r.Install()
	r.StartPlanner("--executor=" + r.StartExecutor().Address)
	was := r.placeElsewhere()

	r.Kubectl("delete", "namespace", install, "--wait=false")
	r.delete(networks, install)
	r.awaitKept(was)
}

func TestAnAttachmentThatLostItsRemoteOwnerGetsItBack(t *testing.T) {
	r := newRig(t)
	owner := ownership.RemoteOwnerOf(r.placeElsewhere())
	require.NotZero(t, owner)
	r.patch(kube.Attachments, r.name, "metadata: {annotations: {"+ownership.RemoteOwnerAnnotation+": null}}")
	clustertest.Eventually(t, func(t *assert.CollectT) { assert.Equal(t, owner, ownership.RemoteOwnerOf(r.attachment(r.name))) })
	assert.Len(t, r.dependents(), 1)

	r.network(install, sriov)
	r.awaitNoAttachment(r.name)
	clustertest.Eventually(t, func(t *assert.CollectT) { assert.Empty(t, r.dependents()) })
}
