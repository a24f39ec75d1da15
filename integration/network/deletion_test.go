package network

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var networkCRD = filepath.Join(testenv.Chart(), "crds", "nodemuster.io_devicenetworks.yaml")

// awaitKept waits until the attachment has lost its remote owner, and checks that it is otherwise as it was.
func (f *fixture) awaitKept(was *unstructured.Unstructured) {
	f.t.Helper()
	testenv.Eventually(f.t, func(t *assert.CollectT) {
		live := f.attachment(f.name)
		require.NotNil(t, live)
		assert.Zero(t, ownership.RemoteOwnerOf(live))
		assert.Equal(t, was.GetUID(), live.GetUID())
		assert.Equal(t, config(was), config(live))
	})
}

// dependents lists the ControllerRevisions that stand for the test's attachment.
func (f *fixture) dependents() (names []string) {
	f.t.Helper()
	list, err := f.Client.AppsV1().ControllerRevisions(install).List(f.t.Context(), metav1.ListOptions{})
	require.NoError(f.t, err)
	for _, revision := range list.Items {
		if string(revision.Data.Raw) == `{"attachment":"`+f.name+"/"+f.name+`"}` {
			names = append(names, revision.Name)
		}
	}
	return names
}

// Here the test plays the garbage collector, and leaves the dependent owned, so only the planner's watch can tell.
func TestAnOrphanInAnotherNamespaceStays(t *testing.T) {
	f := newFixture(t)
	was := f.placeElsewhere()
	f.Kubectl("delete", "devicenetwork", f.name, "--namespace="+install, "--cascade=orphan", "--wait=false")
	f.Resource(networks, install).Patch(f.name, "metadata: {finalizers: null}")
	f.awaitKept(was)
	f.withPlannerDown(func() {})
	f.catchUp()
	f.awaitKept(was)

	assert.Equal(t, was.GetUID(), f.placeElsewhere().GetUID(), "a new network adopts it")
	f.Resource(networks, install).Delete(f.name)
	f.awaitNoAttachment(f.name)
}

func TestARestoredAttachmentWaitsForItsNetwork(t *testing.T) {
	f := newFixture(t)
	backup := f.placeElsewhere()
	f.Resource(networks, install).Delete(f.name)
	f.awaitNoAttachment(f.name)

	restored := f.Resource(kube.Attachments, f.name).Restore(backup)
	f.catchUp()
	f.withPlannerDown(func() {})
	f.catchUp()
	assert.Equal(t, restored, f.attachment(f.name))

	assert.Equal(t, restored.GetUID(), f.placeElsewhere().GetUID())
	f.Resource(networks, install).Delete(f.name)
	f.awaitNoAttachment(f.name)
}

func TestDeletingTheCRDKeepsAttachmentsElsewhere(t *testing.T) {
	watched, unwatched := newFixture(t), newFixture(t)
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
	f := &fixture{Cluster: testenv.Start(t), t: t, name: "team"}
	f.InstallCRDs(testenv.MultusCRD)
	f.CreateNamespace(f.name)
	f.Install()
	f.StartServices()
	was := f.placeElsewhere()

	f.Kubectl("delete", "namespace", install, "--wait=false")
	f.Resource(networks, install).Delete(f.name)
	f.awaitKept(was)
}

func TestAnAttachmentThatLostItsRemoteOwnerGetsItBack(t *testing.T) {
	f := newFixture(t)
	owner := ownership.RemoteOwnerOf(f.placeElsewhere())
	require.NotZero(t, owner)
	f.Resource(kube.Attachments, f.name).Patch(f.name, "metadata: {annotations: {"+ownership.RemoteOwnerAnnotation+": null}}")
	testenv.Eventually(t, func(t *assert.CollectT) { assert.Equal(t, owner, ownership.RemoteOwnerOf(f.attachment(f.name))) })
	assert.Len(t, f.dependents(), 1)

	f.network(install, sriov)
	f.awaitNoAttachment(f.name)
	testenv.Eventually(t, func(t *assert.CollectT) { assert.Empty(t, f.dependents()) })
}
