package node

import (
	"encoding/json"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// annotationEntries returns a pool's annotation as the pool wrote it, with one entry for each device, or nil if that text is lost.
func (n *Node) annotationEntries(published ownership.Pool) []json.RawMessage {
	var entries []json.RawMessage
	if json.Unmarshal([]byte(n.annotationWithDigest(published.AnnotationDigest)), &entries) != nil || len(entries) != len(published.Devices) {
		return nil
	}
	return entries
}

// annotationWithDigest returns the text of the pool annotation that has the given digest, or "". It searches the keys
// of every rule, because the annotation may since have passed to another pool.
func (n *Node) annotationWithDigest(digest string) string {
	if text, found := n.overwritten[digest]; found {
		return text
	}
	for _, entry := range n.Record.Rules {
		for _, key := range entry.Keys {
			if text, _ := key.ValueOn(n.Node); key.Field == pb.Field_FIELD_ANNOTATION && ownership.Digest(text) == digest {
				return text
			}
		}
	}
	return ""
}

// saveOverwrittenAnnotations keeps the text of each pool annotation that someone else has edited or removed since the
// earlier version of the node. The host cannot see a NIC that a pod holds, so that text is the only source from which
// the NIC's entry can be repaired.
func (n *Node) saveOverwrittenAnnotations(earlier *Node) {
	changed := func(key ownership.Key) bool {
		return key.Field == pb.Field_FIELD_ANNOTATION && n.GetAnnotations()[key.Name] != earlier.GetAnnotations()[key.Name]
	}
	for _, entry := range n.Record.Rules {
		if entry.AnnotationDigest == "" || earlier.overwritten == nil && !slices.ContainsFunc(entry.Keys, changed) || n.annotationWithDigest(entry.AnnotationDigest) != "" {
			continue
		}
		if text := earlier.annotationWithDigest(entry.AnnotationDigest); text != "" {
			n.overwritten = withEntry(n.overwritten, entry.AnnotationDigest, text)
		}
	}
}
