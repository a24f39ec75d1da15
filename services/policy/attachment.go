package policy

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// The annotations that a DeviceNetwork governs on its attachment.
const (
	// ResourceNameAnnotation tells Multus which resource a pod's device comes from.
	ResourceNameAnnotation = "k8s.v1.cni.cncf.io/resourceName"
	// NetworkAnnotation holds an AttachmentRecord.
	NetworkAnnotation = "nodemuster.io/network"
)

// AttachmentRecord says that an attachment belongs to the DeviceNetwork of the same name in a
// namespace. It holds no UID, so it survives a restore. It names the attachment too, so that a
// hand-made copy under another name or in another namespace is not taken for ours.
func AttachmentRecord(networkNamespace string, attachment types.NamespacedName) string {
	text, _ := json.Marshal(attachmentRecord{networkNamespace, attachment.String()}) // Strings always encode.
	return string(text)
}

// RecordedNetwork returns the DeviceNetwork that an attachment's record names, if the record is its own.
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

// SameOwnership reports whether two attachments have the same record and the same owners.
func SameOwnership(a, b *pb.Attachment) bool {
	return a.GetRecord() == b.GetRecord() &&
		slices.EqualFunc(a.GetOwners(), b.GetOwners(), func(a, b *pb.ObjectRef) bool { return a.GetUid() == b.GetUid() })
}

// SameAttachment reports whether two attachments agree in all that a DeviceNetwork governs.
func SameAttachment(a, b *pb.Attachment) bool {
	return SameOwnership(a, b) && a.GetConfig() == b.GetConfig() && a.GetResourceName() == b.GetResourceName()
}
