package ownership

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// The annotations that a DeviceNetwork governs on its attachment.
const (
	// ResourceNameAnnotation tells Multus which resource a pod's device comes from.
	ResourceNameAnnotation = "k8s.v1.cni.cncf.io/resourceName"
	// NetworkAnnotation holds an AttachmentRecord.
	NetworkAnnotation = "nodemuster.io/network"
	// RemoteOwnerAnnotation holds a RemoteOwner.
	RemoteOwnerAnnotation = "nodemuster.io/remote-owner"
)

// AttachmentRecord returns the annotation value that marks an attachment as belonging to the DeviceNetwork of the same
// name in networkNamespace. It holds no UID, so it survives a restore from backup. It names the attachment too, so that
// a hand-made copy under another name or in another namespace is not mistaken for ours.
func AttachmentRecord(networkNamespace string, attachment types.NamespacedName) string {
	text, _ := json.Marshal(attachmentRecord{networkNamespace, attachment.String()}) // Strings always encode.
	return string(text)
}

// RecordedNetwork returns the DeviceNetwork that an attachment's record names. It returns false if the record is
// invalid, or was copied from another attachment.
func RecordedNetwork(record string, attachment types.NamespacedName) (types.NamespacedName, bool) {
	var parsed attachmentRecord
	if json.Unmarshal([]byte(record), &parsed) != nil || parsed.From == "" || parsed.Attachment != attachment.String() {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: parsed.From, Name: attachment.Name}, true
}

type attachmentRecord struct {
	From       string `json:"from"`
	Attachment string `json:"attachment"`
}

// RemoteOwner stands in for an owner reference, which cannot cross namespaces. An attachment outside its
// network's namespace is deleted only while it has one.
type RemoteOwner struct {
	NetworkUID types.UID `json:"networkUID"`
	// AttachmentUID makes the annotation void on an attachment that is restored from a backup,
	// whose network may be missing only because it has not been restored yet.
	AttachmentUID types.UID `json:"attachmentUID"`
	// NamespaceUID and CRDUID identify the network's namespace and the DeviceNetwork CRD. Deleting
	// either deletes every network in it, and that must not take the attachments along.
	NamespaceUID types.UID `json:"namespaceUID"`
	CRDUID       types.UID `json:"crdUID"`
}

// RemoteOwnerOf returns an attachment's remote owner, or the zero value if it has none of its own.
func RemoteOwnerOf(attachment metav1.Object) RemoteOwner {
	var owner RemoteOwner
	if json.Unmarshal([]byte(attachment.GetAnnotations()[RemoteOwnerAnnotation]), &owner) != nil || owner.AttachmentUID != attachment.GetUID() {
		return RemoteOwner{}
	}
	return owner
}

// String returns the value of the annotation.
func (o RemoteOwner) String() string {
	text, _ := json.Marshal(o) // Strings always encode.
	return string(text)
}

// SameOwnership reports whether two attachments have the same record and the same owners.
func SameOwnership(a, b *pb.Attachment) bool {
	return a.GetRecord() == b.GetRecord() && a.GetRemoteOwnerUid() == b.GetRemoteOwnerUid() &&
		slices.EqualFunc(a.GetOwners(), b.GetOwners(), func(a, b *pb.ObjectRef) bool { return a.GetUid() == b.GetUid() })
}

// SameAttachment reports whether two attachments agree in all that a DeviceNetwork governs.
func SameAttachment(a, b *pb.Attachment) bool {
	return SameOwnership(a, b) && a.GetConfig() == b.GetConfig() && a.GetResourceName() == b.GetResourceName()
}
