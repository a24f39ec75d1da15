package executor

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/kube"
	"github.com/nodemuster/nodemuster/services/policy"
)

// attachmentWrite is an AttachmentAction under way.
type attachmentWrite struct {
	action      *pb.AttachmentAction
	attachments dynamic.ResourceInterface
	networks    dynamic.NamespaceableResourceInterface
	// version is the attachment's, as last seen.
	version string
}

func (e *Executor) applyAttachment(ctx context.Context, action *pb.AttachmentAction) (string, error) {
	if err := checkAttachmentAction(action); err != nil {
		return "", err
	}
	w := attachmentWrite{
		action:      action,
		attachments: e.cluster.Resource(kube.Attachments).Namespace(action.GetNamespace()),
		networks:    e.cluster.Resource(policy.KindDeviceNetwork.Resource()),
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
	owner, ours := policy.RecordedNetwork(action.GetBefore().GetRecord(), types.NamespacedName{Namespace: action.GetNamespace(), Name: action.GetName()})
	isOwner := func(ref *pb.ObjectRef) bool {
		return ref.GetNamespace() == owner.Namespace && ref.GetName() == owner.Name
	}
	if !ours || !slices.ContainsFunc(action.GetReliesOn(), isOwner) {
		return refused("deleting an attachment needs our record on it, and a live read of the network that the record names")
	}
	return nil
}

func (w *attachmentWrite) write(ctx context.Context) error {
	for _, network := range w.action.GetReliesOn() {
		if err := w.confirm(ctx, network); err != nil {
			return err
		}
	}
	if w.action.GetAfter() == nil {
		preconditions := metav1.Preconditions{UID: new(types.UID(w.action.GetBefore().GetUid())), ResourceVersion: &w.version}
		return w.attachments.Delete(ctx, w.action.GetName(), metav1.DeleteOptions{Preconditions: &preconditions})
	}
	send := w.patch
	if w.action.GetBefore() == nil {
		send = w.create
	}
	stored, err := send(ctx)
	if err != nil {
		return err
	}
	w.version = stored.GetResourceVersion()
	// Without this a mutating webhook would have us repair its work in a tight loop.
	if !policy.SameAttachment(kube.AttachmentToProto(stored), w.action.GetAfter()) {
		return refused("admission changed the attachment's config, annotations or owners")
	}
	return nil
}

// confirm checks by a live read that a network is as the planner saw it.
func (w *attachmentWrite) confirm(ctx context.Context, seen *pb.ObjectRef) error {
	live, err := w.networks.Namespace(seen.GetNamespace()).Get(ctx, seen.GetName(), metav1.GetOptions{})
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

func (w *attachmentWrite) create(ctx context.Context) (*unstructured.Unstructured, error) {
	object := attachmentFields(w.action.GetAfter(), false)
	object.SetGroupVersionKind(kube.Attachments.GroupVersion().WithKind("NetworkAttachmentDefinition"))
	object.SetName(w.action.GetName())
	stored, err := w.attachments.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	// Something else has the name, or the namespace or Multus is going. The planner is about to hear of it.
	if apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return nil, stale("%v", err)
	}
	return stored, err
}

func (w *attachmentWrite) patch(ctx context.Context) (*unstructured.Unstructured, error) {
	object := attachmentFields(w.action.GetAfter(), true)
	object.SetResourceVersion(w.version)
	body, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	return w.attachments.Patch(ctx, w.action.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: fieldManager})
}

// attachmentFields holds only what a network governs, so that as a merge patch it leaves the rest alone.
func attachmentFields(attachment *pb.Attachment, asPatch bool) *unstructured.Unstructured {
	annotations := map[string]any{policy.NetworkAnnotation: attachment.GetRecord()}
	if name := attachment.GetResourceName(); name != "" {
		annotations[policy.ResourceNameAnnotation] = name
	} else if asPatch {
		annotations[policy.ResourceNameAnnotation] = nil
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
	if live.GetUid() != w.action.GetBefore().GetUid() {
		return errGone
	}
	w.version = live.GetResourceVersion()
	if after := w.action.GetAfter(); after != nil && policy.SameAttachment(live, after) {
		return errUnchanged
	}
	if !policy.SameOwnership(live, w.action.GetBefore()) {
		return stale("the attachment's record or owners have changed")
	}
	return nil
}
