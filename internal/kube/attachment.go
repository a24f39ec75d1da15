package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Attachments is Multus's collection of NetworkAttachmentDefinitions.
var Attachments = schema.GroupVersionResource{Group: "k8s.cni.cncf.io", Version: "v1", Resource: "network-attachment-definitions"}

// AttachmentToProto keeps the part of a NetworkAttachmentDefinition that a DeviceNetwork governs.
func AttachmentToProto(object *unstructured.Unstructured) *pb.Attachment {
	annotations := object.GetAnnotations()
	config, _, _ := unstructured.NestedString(object.Object, "spec", "config")
	attachment := &pb.Attachment{
		Uid:             string(object.GetUID()),
		ResourceVersion: object.GetResourceVersion(),
		Terminating:     object.GetDeletionTimestamp() != nil,
		Config:          config,
		ResourceName:    annotations[ownership.ResourceNameAnnotation],
		Record:          annotations[ownership.NetworkAnnotation],
		RemoteOwnerUid:  string(ownership.RemoteOwnerOf(object).NetworkUID),
	}
	for _, owner := range object.GetOwnerReferences() {
		attachment.Owners = append(attachment.Owners, &pb.ObjectRef{ApiVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, Uid: string(owner.UID)})
	}
	return attachment
}
