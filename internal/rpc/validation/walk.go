package validation

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// itemBytes is what a list or a map takes for each item, with the room that it keeps to grow into.
const itemBytes = 24

// violation is a broken rule. Its path is filled in as the walk returns, so that a valid request allocates nothing.
type violation struct{ path, problem string }

func violates(format string, values ...any) *violation {
	return &violation{problem: fmt.Sprintf(format, values...)}
}

func (v *violation) in(field string) *violation {
	v.path = strings.TrimSuffix(field+"."+v.path, ".")
	return v
}

func (v *violation) Error() string { return strings.TrimPrefix(v.path+": ", ": ") + v.problem }

// walker reads one encoded request.
type walker struct {
	// size is that of the request. memory is what the part that has been read would take once decoded.
	size, memory, limit int
}

// counts says how often each field of a message has been given, by its number.
type counts [maxFieldNumber + 1]uint32

// message has its own loop over the fields, because it runs on every request and wire.Each makes it about a fifth slower.
func (w *walker) message(rules *messageRules, encoded []byte, depth int) *violation {
	if depth > maxDepth {
		return violates("messages must nest no more than %d deep", maxDepth)
	}
	w.memory += rules.memory
	var given counts
	for len(encoded) > 0 {
		number, wireType, length := protowire.ConsumeTag(encoded)
		if length < 0 {
			return violates("cannot be decoded: %v", protowire.ParseError(length))
		}
		encoded = encoded[length:]
		var (
			content []byte
			varint  uint64
		)
		switch wireType {
		case protowire.BytesType:
			content, length = protowire.ConsumeBytes(encoded)
		case protowire.VarintType:
			varint, length = protowire.ConsumeVarint(encoded)
		default:
			length = protowire.ConsumeFieldValue(number, wireType, encoded)
		}
		if length < 0 {
			return violates("cannot be decoded: %v", protowire.ParseError(length))
		}
		encoded = encoded[length:]
		// A field that a newer sender knows, or that has the wrong type, is kept as bytes when it is decoded.
		if number > maxFieldNumber || rules.fields[number] == nil || rules.fields[number].wireType != wireType {
			w.memory += length
			continue
		}
		given[number]++
		if found := w.field(rules.fields[number], given[number], content, varint, depth); found != nil {
			return found
		}
	}
	return rules.checkNeeded(&given)
}

// field checks one value of a field, which has now been given count times.
func (w *walker) field(f *fieldRules, count uint32, content []byte, varint uint64, depth int) (found *violation) {
	if f.repeated {
		w.memory += itemBytes
	}
	switch {
	case uint64(count) > f.maxItems:
		return violates("must contain no more than %d items", f.maxItems).in(f.name)
	case f.message != nil && !f.repeated && count > 1:
		// Decoding would merge the two, and their lists could then be over their limits.
		found = violates("must be given only once")
	case f.message != nil:
		found = w.message(f.message, content, depth+1)
	case f.wireType == protowire.BytesType:
		w.memory += len(content)
		found = f.value.checkText(content)
	default:
		found = f.value.checkNumber(varint)
	}
	if found == nil && w.memory > w.limit {
		found = violates("decoding would pass the limit of %d KiB of memory for a request of %d bytes", w.limit>>10, w.size)
	}
	switch {
	case found == nil:
		return nil
	case f.repeated:
		return found.in(fmt.Sprintf("%s[%d]", f.name, count-1))
	default:
		return found.in(f.name)
	}
}

func (m *messageRules) checkNeeded(given *counts) *violation {
	for _, f := range m.needed {
		switch count := given[f.number]; {
		case uint64(count) < f.minItems:
			return violates("must contain at least %d item(s)", f.minItems).in(f.name)
		case count > 0:
		case f.required:
			return violates("is required").in(f.name)
		default:
			return f.value.checkZero().in(f.name)
		}
	}
	for _, oneof := range m.neededOneofs {
		if !given.hasAny(oneof.Fields()) {
			return violates("one of its fields is required").in(string(oneof.Name()))
		}
	}
	return nil
}

func (given *counts) hasAny(fields protoreflect.FieldDescriptors) bool {
	for i := range fields.Len() {
		if given[fields.Get(i).Number()] > 0 {
			return true
		}
	}
	return false
}
