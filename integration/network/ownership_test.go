package network

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/internal/kube"
)

func TestAHandMadeAttachmentIsLeftAlone(t *testing.T) {
	r := newRig(t)
	theirs := r.handMake(r.name, "")
	r.network(install, sriov, "networkNamespace: "+r.name)
	r.await(install, degraded("Conflict"))
	r.delete(networks, install)
	r.network(r.name, sriov)
	r.await(r.name, degraded("Conflict"))
	assert.Equal(t, theirs, r.attachment(r.name))

	r.delete(kube.Attachments, r.name)
	r.await(r.name, ready)
	r.AwaitEvents(t, r.name, r.name, "Warning Conflict", "Normal Ready")
}

func TestTakeOverChangesAnAttachmentInPlace(t *testing.T) {
	r := newRig(t)
	theirs := r.handMake(r.name, "labels: {a: b}, ownerReferences: [{apiVersion: example.com/v1, kind: Other, name: other, uid: gone}]")
	r.network(install, sriov, "networkNamespace: "+r.name)
	assert.Contains(t, message(r.await(install, degraded("Conflict"))), "belongs to the Other other")

	r.network(install, sriov, "takeOver: true, networkNamespace: "+r.name)
	r.await(install, ready)
	ours := r.attachment(r.name)
	assert.Equal(t, theirs.GetUID(), ours.GetUID())
	assert.Equal(t, theirs.GetLabels(), ours.GetLabels())
	assert.Empty(t, ours.GetOwnerReferences(), "deleting the old owner would delete it")
	assert.Contains(t, config(ours), `"type":"sriov"`)
}

func TestTheSecondOfTwoNetworksInherits(t *testing.T) {
	r := newRig(t)
	r.network(install, sriov, "networkNamespace: "+r.name)
	first := r.await(install, ready)
	r.network(r.name, sriov, "ipam: {type: dhcp}")
	r.await(r.name, degraded("Conflict"))

	r.delete(networks, install)
	assert.Equal(t, first.Status.AttachmentUID, r.await(r.name, ready).Status.AttachmentUID)
	assert.Contains(t, config(r.attachment(r.name)), "dhcp")
}

func TestDeletingANetworkRemovesItsAttachment(t *testing.T) {
	r := newRig(t)
	r.network(install, sriov, "networkNamespace: "+r.name)
	r.await(install, ready)
	r.delete(networks, install)
	r.awaitNoAttachment(r.name)
}

func TestWhatHappenedWhileThePlannerWasDown(t *testing.T) {
	deleted, moved, restored, restoredBeside := newRig(t), newRig(t), newRig(t), newRig(t)
	for _, r := range []*rig{deleted, moved, restored} {
		r.network(install, sriov, "networkNamespace: "+r.name)
		r.await(install, ready)
	}
	restoredBeside.network(restoredBeside.name, sriov)
	restoredBeside.await(restoredBeside.name, ready)

	// As a restore does: the same objects, with new UIDs and no status.
	restore := func(r *rig, namespace string, spec ...string) {
		backup := r.attachment(r.name)
		r.delete(networks, namespace)
		r.delete(kube.Attachments, r.name)
		r.restore(backup)
		r.network(namespace, spec...)
	}
	var uid types.UID
	deleted.withPlannerDown(func() {
		deleted.delete(networks, install)
		moved.network(install, sriov)
		moved.delete(kube.Attachments, moved.name)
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
	r := newRig(t)
	r.network(r.name, sriov)
	r.await(r.name, ready)
	newRig(t).placeElsewhere()
	attachments, statuses := r.writesDuring(func() { r.withPlannerDown(func() {}) })
	assert.Equal(t, []int{0, 0}, []int{attachments, statuses})
}
