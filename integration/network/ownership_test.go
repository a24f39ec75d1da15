package network

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/internal/kube"
)

func TestAHandMadeAttachmentIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	theirs := f.createAttachment(f.name, "")
	f.network(install, sriov, "networkNamespace: "+f.name)
	f.await(install, degraded("Conflict"))
	f.Resource(networks, install).Delete(f.name)
	f.network(f.name, sriov)
	f.await(f.name, degraded("Conflict"))
	assert.Equal(t, theirs, f.attachment(f.name))

	f.Resource(kube.Attachments, f.name).Delete(f.name)
	f.await(f.name, ready)
	f.AwaitEvents(f.name, f.name, "Warning Conflict", "Normal Ready")
}

func TestTakeOverChangesAnAttachmentInPlace(t *testing.T) {
	f := newFixture(t)
	theirs := f.createAttachment(f.name, "labels: {a: b}, ownerReferences: [{apiVersion: example.com/v1, kind: Other, name: other, uid: gone}]")
	f.network(install, sriov, "networkNamespace: "+f.name)
	assert.Contains(t, message(f.await(install, degraded("Conflict"))), "belongs to the Other other")

	f.network(install, sriov, "takeOver: true, networkNamespace: "+f.name)
	f.await(install, ready)
	ours := f.attachment(f.name)
	assert.Equal(t, theirs.GetUID(), ours.GetUID())
	assert.Equal(t, theirs.GetLabels(), ours.GetLabels())
	assert.Empty(t, ours.GetOwnerReferences(), "deleting the old owner would delete it")
	assert.Contains(t, config(ours), `"type":"sriov"`)
}

func TestTheSecondOfTwoNetworksInherits(t *testing.T) {
	f := newFixture(t)
	f.network(install, sriov, "networkNamespace: "+f.name)
	first := f.await(install, ready)
	f.network(f.name, sriov, "ipam: {type: dhcp}")
	f.await(f.name, degraded("Conflict"))

	f.Resource(networks, install).Delete(f.name)
	assert.Equal(t, first.Status.AttachmentUID, f.await(f.name, ready).Status.AttachmentUID)
	assert.Contains(t, config(f.attachment(f.name)), "dhcp")
}

func TestDeletingANetworkRemovesItsAttachment(t *testing.T) {
	f := newFixture(t)
	f.network(install, sriov, "networkNamespace: "+f.name)
	f.await(install, ready)
	f.Resource(networks, install).Delete(f.name)
	f.awaitNoAttachment(f.name)
}

func TestWhatHappenedWhileThePlannerWasDown(t *testing.T) {
	deleted, moved, restored, restoredBeside := newFixture(t), newFixture(t), newFixture(t), newFixture(t)
	for _, f := range []*fixture{deleted, moved, restored} {
		f.network(install, sriov, "networkNamespace: "+f.name)
		f.await(install, ready)
	}
	restoredBeside.network(restoredBeside.name, sriov)
	restoredBeside.await(restoredBeside.name, ready)

	// As a restore does: the same objects, with new UIDs and no status.
	restore := func(f *fixture, namespace string, spec ...string) {
		backup := f.attachment(f.name)
		f.Resource(networks, namespace).Delete(f.name)
		f.Resource(kube.Attachments, f.name).Delete(f.name)
		f.Resource(kube.Attachments, f.name).Restore(backup)
		f.network(namespace, spec...)
	}
	var uid types.UID
	deleted.withPlannerDown(func() {
		deleted.Resource(networks, install).Delete(deleted.name)
		moved.network(install, sriov)
		moved.Resource(kube.Attachments, moved.name).Delete(moved.name)
		restore(restored, install, sriov, "networkNamespace: "+restored.name)
		uid = restored.attachment(restored.name).GetUID()
		restore(restoredBeside, restoredBeside.name, sriov)
	})

	deleted.awaitNoAttachment(deleted.name)
	moved.await(install, ready)
	assert.NotNil(t, moved.attachment(install))
	assert.Nil(t, moved.attachment(moved.name))
	restored.await(install, ready)
	assert.Equal(t, uid, restored.attachment(restored.name).GetUID())
	owner := restoredBeside.await(restoredBeside.name, ready)
	assert.Equal(t, owner.UID, restoredBeside.attachment(restoredBeside.name).GetOwnerReferences()[0].UID)
}

func TestARestartWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.network(f.name, sriov)
	f.await(f.name, ready)
	newFixture(t).placeElsewhere()
	attachments, statuses := f.writesDuring(func() { f.withPlannerDown(func() {}) })
	assert.Equal(t, []int{0, 0}, []int{attachments, statuses})
}
