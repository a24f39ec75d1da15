package executor

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// attachmentWrite is an AttachmentAction under way.
type attachmentWrite struct {
	action      *pb.AttachmentAction
	cluster     dynamic.Interface
	attachments dynamic.ResourceInterface
	// before starts as the action's, and becomes the new attachment once one has been created.
	before *pb.Attachment
	// version is the attachment's, as last seen.
	version string
}

func (e *Executor) applyAttachment(ctx context.Context, action *pb.AttachmentAction) (string, error) {
	if err := checkAttachmentAction(action); err != nil {
		return "", err
	}
	w := attachmentWrite{
		action:      action,
		cluster:     e.cluster,
		attachments: e.cluster.Resource(kube.Attachments).Namespace(action.GetNamespace()),
		before:      action.GetBefore(),
		version:     action.GetBefore().GetResourceVersion(),
	}
	err := retryOnConflict(ctx, func() error { return w.write(ctx) }, func() error { return w.reread(ctx) })
	return w.version, err
}

func checkAttachmentAction(action *pb.AttachmentAction) error {
	if before := action.GetBefore(); before != nil && (before.GetUid() == "" || before.GetResourceVersion() == "") {
		return refused("changing an attachment needs its UID and version")
	}
	if action.GetAfter() != nil {
		return nil
	}
	if holderAsSeen(action) == nil {
		return refused("deleting an attachment needs our record on it, and a live read of the network that the record names")
	}
	return nil
}

// recordedNetwork returns the network that a record on the action's attachment names.
func recordedNetwork(action *pb.AttachmentAction, attachment *pb.Attachment) (types.NamespacedName, bool) {
	return ownership.RecordedNetwork(attachment.GetRecord(), types.NamespacedName{Namespace: action.GetNamespace(), Name: action.GetName()})
}

// holderAsSeen returns the network that the attachment's record names, as the planner saw it. It returns nil if the
// action does not rely on that network.
func holderAsSeen(action *pb.AttachmentAction) *pb.ObjectRef {
	holder, recorded := recordedNetwork(action, action.GetBefore())
	for _, ref := range action.GetReliesOn() {
		if recorded && ref.GetNamespace() == holder.Namespace && ref.GetName() == holder.Name {
			return ref
		}
	}
	return nil
}

func (w *attachmentWrite) write(ctx context.Context) error {
	for _, network := range w.action.GetReliesOn() {
		if err := w.confirm(ctx, network); err != nil {
			return err
		}
	}
	if err := w.keepIfOrphaned(ctx); err != nil {
		return err
	}
	after := w.action.GetAfter()
	switch {
	case after == nil:
		return w.delete(ctx)
	case w.before != nil:
		return w.patch(ctx, after)
	}
	if err := w.create(ctx); err != nil || ownership.SameAttachment(w.before, after) {
		return err
	}
	// A remote owner names the attachment's UID, so it can only be added once the attachment exists.
	return w.patch(ctx, after)
}

// confirm checks by a live read that a network is as the planner saw it.
func (w *attachmentWrite) confirm(ctx context.Context, seen *pb.ObjectRef) error {
	live, err := w.cluster.Resource(v1alpha1.KindDeviceNetwork.Resource()).Namespace(seen.GetNamespace()).Get(ctx, seen.GetName(), metav1.GetOptions{})
	switch {
	// A 404 for the whole collection says nothing about one network.
	case apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err):
		return stale("the API server is not serving DeviceNetworks")
	case apierrors.IsNotFound(err):
		live = &unstructured.Unstructured{}
	case err != nil:
		return err
	}
	if string(live.GetUID()) != seen.GetUid() || live.GetGeneration() != seen.GetGeneration() {
		return stale("the network %s/%s has changed", seen.GetNamespace(), seen.GetName())
	}
	return nil
}

func (w *attachmentWrite) delete(ctx context.Context) error {
	preconditions := metav1.Preconditions{UID: new(types.UID(w.before.GetUid())), ResourceVersion: &w.version}
	if err := w.attachments.Delete(ctx, w.action.GetName(), metav1.DeleteOptions{Preconditions: &preconditions}); err != nil {
		return err
	}
	w.version = "" // The attachment has no version any more, so the planner waits for any change to it.
	w.deleteDependent(ctx)
	return nil
}

func (w *attachmentWrite) create(ctx context.Context) error {
	object := attachmentFields(w.action.GetAfter(), map[string]any{})
	object.SetGroupVersionKind(kube.Attachments.GroupVersion().WithKind("NetworkAttachmentDefinition"))
	object.SetName(w.action.GetName())
	stored, err := w.attachments.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	switch {
	// Either another object has the name, or the namespace or Multus's CRD is being deleted. The planner's watches will
	// show it that.
	case apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		return stale("%v", err)
	case err != nil:
		return err
	}
	w.before, w.version = kube.AttachmentToProto(stored), stored.GetResourceVersion()
	return nil
}

func (w *attachmentWrite) patch(ctx context.Context, after *pb.Attachment) error {
	// In a merge patch a nil removes the annotation.
	annotations := map[string]any{ownership.ResourceNameAnnotation: nil}
	ownerChanges := after.GetRemoteOwnerUid() != w.before.GetRemoteOwnerUid()
	if after.GetRemoteOwnerUid() == "" {
		annotations[ownership.RemoteOwnerAnnotation] = nil
	} else if ownerChanges {
		owner, err := w.prepareRemoteOwner(ctx, after)
		if err != nil {
			return err
		}
		annotations[ownership.RemoteOwnerAnnotation] = owner.String()
	}
	object := attachmentFields(after, annotations)
	object.SetResourceVersion(w.version)
	body, err := json.Marshal(object.Object)
	if err != nil {
		return err
	}
	stored, err := w.attachments.Patch(ctx, w.action.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return err
	}
	w.version = stored.GetResourceVersion()
	// If a mutating webhook changes the attachment and we reported success, the planner would repair it in a tight loop.
	if !ownership.SameAttachment(kube.AttachmentToProto(stored), after) {
		return refused("admission changed the attachment's config, annotations or owners")
	}
	if ownerChanges {
		w.deleteDependent(ctx)
	}
	return nil
}

// attachmentFields holds only what a network governs, so that as a merge patch it leaves the rest alone.
// It adds the record and the resource name to the annotations that it is given.
func attachmentFields(attachment *pb.Attachment, annotations map[string]any) *unstructured.Unstructured {
	annotations[ownership.NetworkAnnotation] = attachment.GetRecord()
	if name := attachment.GetResourceName(); name != "" {
		annotations[ownership.ResourceNameAnnotation] = name
	}
	owners := []any{}
	for _, owner := range attachment.GetOwners() {
		owners = append(owners, map[string]any{
			"apiVersion": owner.GetApiVersion(), "kind": owner.GetKind(), "name": owner.GetName(), "uid": owner.GetUid(), "controller": true,
		})
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"annotations": annotations, "ownerReferences": owners},
		"spec":     map[string]any{"config": attachment.GetConfig()},
	}}
}

func (w *attachmentWrite) reread(ctx context.Context) error {
	object, err := w.attachments.Get(ctx, w.action.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	live := kube.AttachmentToProto(object)
	if live.GetUid() != w.before.GetUid() {
		return errGone
	}
	w.version = live.GetResourceVersion()
	if after := w.action.GetAfter(); after != nil && ownership.SameAttachment(live, after) {
		return errUnchanged
	}
	if !ownership.SameOwnership(live, w.before) {
		return stale("the attachment's record or owners have changed")
	}
	return nil
}
