package node

import (
	"maps"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/utils/ptr"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// The API server rejects a whole patch that takes a node's annotations past 256 KiB, and with it the changes of every
// rule. The record is one of those annotations, so every key of ours adds to them.
const (
	// maxAnnotationBytes is the size up to which rules may add annotations.
	maxAnnotationBytes = 200 << 10
	// maxRecordedBytes is the size up to which they may add labels and resources. The rest is left for gates to record why
	// they closed the node.
	maxRecordedBytes = 248 << 10
)

func sizeLimit(key ownership.Key) int {
	if key.Field == pb.Field_FIELD_ANNOTATION {
		return maxAnnotationBytes
	}
	return maxRecordedBytes
}

// hasRoom reports whether the node's annotations stay within their limit if a proposal is given a key.
func (r resolver) hasRoom(p *Proposal, w want) bool {
	growth := r.growth(p, w)
	return growth <= 0 || r.annotationBytes+growth <= sizeLimit(w.key)
}

// growth returns about how many bytes the node's annotations, the record included, gain if a proposal is given a key.
func (r resolver) growth(p *Proposal, w want) (bytes int) {
	if w.key.Field == pb.Field_FIELD_ANNOTATION {
		live, present := w.key.ValueOn(r.Node.Node)
		if bytes = len(w.value) - len(live); !present {
			bytes += len(w.key.Name)
		}
	}
	owner, ours := r.owners[w.key]
	if !ours {
		bytes += w.key.RecordedSize(w.overridable)
	}
	// What a rule's entry has besides its keys is counted with the first of them.
	if len(p.entry.Keys) == 0 && !ours {
		bytes += len(p.Rule.ID) + len(`"":{"keys":[]}`)
	}
	if len(p.entry.Keys) == 0 && p.entry.Devices != nil {
		bytes += (len(p.entry.Devices) - len(r.before.Rules[owner].Devices)) * len(`"0000:00:00.0",`)
	}
	return bytes
}

// recordFits reports whether the API server would accept the decision's annotations and record. Other parties can fill
// the annotations so far that it would not.
func (e *Evaluation) recordFits() bool {
	if e.annotationBytes <= maxAnnotationBytes {
		return true
	}
	annotations := map[string]string{}
	maps.Copy(annotations, e.Node.GetAnnotations())
	for _, change := range e.decision.Changes {
		if change.GetField() == pb.Field_FIELD_ANNOTATION {
			annotations[change.GetKey()] = change.GetTo()
		}
	}
	annotations[ownership.RecordAnnotation] = ptr.Deref(e.decision.record.Text(), "")
	return !e.decision.NeedsPatch() || apivalidation.ValidateAnnotationsSize(annotations) == nil
}
