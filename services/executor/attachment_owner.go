package executor

// The garbage collector does not follow an owner reference into another namespace, so nodemuster deletes
// such an attachment itself. Once the network is gone, nothing on the attachment says whether it was deleted
// with --cascade=orphan, and no planner may have been running to see. So each such attachment has a
// dependent beside its network: a ControllerRevision that the network owns. An ordinary deletion takes
// the dependent along, and an orphaning one leaves it with no owner.

import (
	"context"
	"fmt"
	"log/slog"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var (
	dependentResource = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "controllerrevisions"}
	namespaceResource = corev1.SchemeGroupVersion.WithResource("namespaces")
)

func dependentName(networkUID, attachmentUID string) string {
	return "network-" + networkUID + "-" + attachmentUID
}

// prepareRemoteOwner creates the dependent, and returns the annotation that may then go on the attachment.
func (w *attachmentWrite) prepareRemoteOwner(ctx context.Context, after *pb.Attachment) (ownership.RemoteOwner, error) {
	network, recorded := recordedNetwork(w.action, after)
	if !recorded {
		return ownership.RemoteOwner{}, refused("a remote owner needs our record on the attachment")
	}
	owner, err := w.readRemoteOwner(ctx, network.Namespace, after.GetRemoteOwnerUid())
	if err != nil {
		return owner, err
	}
	dependent := &unstructured.Unstructured{Object: map[string]any{
		"revision": int64(1),
		"data":     map[string]any{"attachment": w.action.GetNamespace() + "/" + w.action.GetName()},
	}}
	dependent.SetGroupVersionKind(dependentResource.GroupVersion().WithKind("ControllerRevision"))
	dependent.SetName(dependentName(after.GetRemoteOwnerUid(), w.before.GetUid()))
	dependent.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: string(v1alpha1.KindDeviceNetwork), Name: network.Name, UID: owner.NetworkUID, Controller: new(true),
	}})
	_, err = w.cluster.Resource(dependentResource).Namespace(network.Namespace).Create(ctx, dependent, metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		err = nil
	}
	return owner, err
}

// readRemoteOwner returns the annotation as it would be written now.
func (w *attachmentWrite) readRemoteOwner(ctx context.Context, namespace, networkUID string) (owner ownership.RemoteOwner, err error) {
	owner.NetworkUID, owner.AttachmentUID = types.UID(networkUID), types.UID(w.before.GetUid())
	if owner.NamespaceUID, err = w.liveUID(ctx, namespaceResource, namespace); err == nil {
		owner.CRDUID, err = w.liveUID(ctx, kube.CRDs, v1alpha1.KindDeviceNetwork.Resource().GroupResource().String())
	}
	return owner, err
}

// liveUID returns the UID of a cluster-scoped object, or "" if the object is gone or is being deleted.
func (w *attachmentWrite) liveUID(ctx context.Context, resource schema.GroupVersionResource, name string) (types.UID, error) {
	object, err := w.cluster.Resource(resource).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || err == nil && object.GetDeletionTimestamp() != nil:
		return "", nil
	case err != nil:
		return "", err
	}
	return object.GetUID(), nil
}

// keepIfOrphaned stops an action that takes an attachment from a remote owner that is gone, unless that
// owner was deleted on its own and in the ordinary way. It removes the annotation, so the planner does not ask again.
func (w *attachmentWrite) keepIfOrphaned(ctx context.Context) error {
	holder, ownerUID := holderAsSeen(w.action), w.before.GetRemoteOwnerUid()
	if ownerUID == "" || holder == nil || holder.GetUid() == ownerUID || w.action.GetAfter().GetRecord() == w.before.GetRecord() {
		return nil
	}
	reason, err := w.whyOrphaned(ctx, holder.GetNamespace())
	if err != nil || reason == "" {
		return err
	}
	kept := proto.CloneOf(w.before)
	kept.RemoteOwnerUid = ""
	if err := w.patch(ctx, kept); err != nil {
		return err
	}
	slog.InfoContext(ctx, "kept an attachment whose network is gone", "attachment", w.action.GetNamespace()+"/"+w.action.GetName(), "reason", reason)
	return stale("the attachment stays: %s", reason)
}

// whyOrphaned says why the attachment must outlive its remote owner, or returns "" if it need not.
func (w *attachmentWrite) whyOrphaned(ctx context.Context, namespace string) (string, error) {
	attachment, err := w.attachments.Get(ctx, w.action.GetName(), metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	then := ownership.RemoteOwnerOf(attachment)
	now, err := w.readRemoteOwner(ctx, namespace, w.before.GetRemoteOwnerUid())
	switch {
	case err != nil:
		return "", err
	case then.NetworkUID != now.NetworkUID || then.AttachmentUID != now.AttachmentUID:
		return "", stale("the attachment's remote owner has changed")
	case now.CRDUID == "" || now.CRDUID != then.CRDUID:
		return "the DeviceNetwork CRD was deleted", nil
	case now.NamespaceUID == "" || now.NamespaceUID != then.NamespaceUID:
		return fmt.Sprintf("the namespace %s was deleted", namespace), nil
	}
	name := dependentName(w.before.GetRemoteOwnerUid(), w.before.GetUid())
	dependent, err := w.cluster.Resource(dependentResource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return "", nil
	case err == nil && len(dependent.GetOwnerReferences()) == 0:
		return "its network was deleted with --cascade=orphan", nil
	}
	return "", err
}

// deleteDependent tidies up after the remote owner that the attachment had. The attachment is
// already as it should be and the dependent is not read again, so a failure is only logged.
func (w *attachmentWrite) deleteDependent(ctx context.Context) {
	network, recorded := recordedNetwork(w.action, w.before)
	if !recorded || w.before.GetRemoteOwnerUid() == "" {
		return
	}
	name := dependentName(w.before.GetRemoteOwnerUid(), w.before.GetUid())
	err := w.cluster.Resource(dependentResource).Namespace(network.Namespace).Delete(ctx, name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		slog.WarnContext(ctx, "cannot delete a ControllerRevision that is no longer needed", "namespace", network.Namespace, "name", name, "error", err)
	}
}
