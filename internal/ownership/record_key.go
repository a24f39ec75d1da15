package ownership

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Key is something that a rule can own on a Node. Its text is like "label:example.com/gpu".
type Key struct {
	Field pb.Field
	Name  string
}

var fieldNames = []string{
	pb.Field_FIELD_LABEL:      "label",
	pb.Field_FIELD_ANNOTATION: "annotation",
	pb.Field_FIELD_RESOURCE:   "resource",
	pb.Field_FIELD_TAINT:      "taint",
	pb.Field_FIELD_CONDITION:  "condition",
	pb.Field_FIELD_NIC:        "nic",
}

// IsInStatus reports whether a field is written through a Node's status subresource.
func IsInStatus(field pb.Field) bool {
	return field == pb.Field_FIELD_RESOURCE || field == pb.Field_FIELD_CONDITION
}

// String formats the key for messages, as in "label example.com/gpu".
func (k Key) String() string { return fieldNames[k.Field] + " " + k.Name }

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) { return []byte(fieldNames[k.Field] + ":" + k.Name), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(text []byte) error {
	fieldName, name, _ := strings.Cut(string(text), ":")
	field := slices.Index(fieldNames, fieldName)
	if field < 1 || field > int(pb.Field_FIELD_TAINT) || name == "" {
		return fmt.Errorf("%q is not a key", text)
	}
	*k = Key{pb.Field(field), name} //nolint:gosec // An index into fieldNames.
	return nil
}

// Compare orders keys by field, then by name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Field, other.Field), strings.Compare(k.Name, other.Name))
}

// ValueOn returns the key's value on a node.
func (k Key) ValueOn(node *pb.Node) (value string, present bool) {
	switch k.Field {
	case pb.Field_FIELD_LABEL:
		value, present = node.GetLabels()[k.Name]
	case pb.Field_FIELD_ANNOTATION:
		value, present = node.GetAnnotations()[k.Name]
	case pb.Field_FIELD_RESOURCE:
		value, present = node.GetResources()[k.Name]
	case pb.Field_FIELD_CONDITION:
		for _, condition := range node.GetConditions() {
			if condition.GetType() == k.Name {
				return condition.GetStatus(), true
			}
		}
	default:
		key, effect := SplitTaintID(k.Name)
		for _, taint := range node.GetTaints() {
			if taint.GetKey() == key && taint.GetEffect() == effect {
				return taint.GetValue(), true
			}
		}
	}
	return value, present
}

// Digest returns a short hash of a value, which the record stores in place of a value that may be long.
func Digest(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:6])
}

// StillOurs reports whether one of the entry's keys still belongs to nodemuster. It does not if it is overridable and a
// person has changed its value, or if it is a resource that a device plugin now serves.
func (e Entry) StillOurs(key Key, node *pb.Node) bool {
	if key.Field == pb.Field_FIELD_RESOURCE {
		return !slices.Contains(node.GetPluginResources(), key.Name)
	}
	wrote, overridable := e.ValueDigests[key]
	if !overridable {
		return true
	}
	value, present := key.ValueOn(node)
	return !present || Digest(value) == wrote
}

// RecordedSize returns how many bytes the key adds to the record. An overridable key is listed twice, the second time
// with a digest of its value.
func (k Key) RecordedSize(overridable bool) int {
	size := len(fieldNames[k.Field]) + len(k.Name) + len(`":",`)
	if overridable {
		return 2*size + len(Digest("")) + len(`:""`)
	}
	return size
}

// IsAdopted reports whether Keys[i] was on the node before it became ours.
func (e Entry) IsAdopted(i int) bool {
	_, found := slices.BinarySearch(e.Adopted, i)
	return found
}

// SetAdopted notes which of the entry's keys were. It must be called once Keys is in its final order.
func (e *Entry) SetAdopted(adopted map[Key]bool) {
	e.Adopted = nil
	for i, key := range e.Keys {
		if adopted[key] {
			e.Adopted = append(e.Adopted, i)
		}
	}
}
