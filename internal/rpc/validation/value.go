package validation

import (
	"fmt"
	"regexp"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// valueRules are the rules for one string, bytes or int32.
type valueRules struct {
	minBytes, maxBytes uint64
	// minLength and maxLength count characters.
	minLength, maxLength uint64
	pattern              *regexp.Regexp
	least                int64
}

func (r *valueRules) add(rule protoreflect.FieldDescriptor, value protoreflect.Value) (err error) {
	switch string(rule.Parent().Name()) + "." + string(rule.Name()) {
	case "StringRules.min_len":
		r.minLength = value.Uint()
	case "StringRules.max_len":
		r.maxLength = value.Uint()
	case "StringRules.max_bytes", "BytesRules.max_len":
		r.maxBytes = value.Uint()
	case "StringRules.pattern":
		r.pattern, err = regexp.Compile(value.String())
	case "BytesRules.len":
		r.minBytes, r.maxBytes = value.Uint(), value.Uint()
	case "Int32Rules.gte":
		r.least = value.Int()
	default:
		err = fmt.Errorf("the rule %s is not supported", rule.FullName())
	}
	return err
}

func (r *valueRules) checkText(text []byte) *violation {
	switch size := uint64(len(text)); {
	case size > r.maxBytes:
		return violates("must be at most %d bytes", r.maxBytes)
	case size < r.minBytes:
		return violates("must be at least %d bytes", r.minBytes)
	case size > r.maxLength && characters(text) > r.maxLength:
		return violates("must be at most %d characters", r.maxLength)
	case r.minLength > 0 && characters(text) < r.minLength:
		return violates("must be at least %d characters", r.minLength)
	case r.pattern != nil && !r.pattern.Match(text):
		return violates("must match %s", r.pattern)
	default:
		return nil
	}
}

func characters(text []byte) uint64 { return uint64(utf8.RuneCount(text)) } //nolint:gosec // A count is never negative.

func (r *valueRules) checkNumber(varint uint64) *violation {
	if int64(int32(varint)) < r.least { //nolint:gosec // Decoding drops the upper bits too.
		return violates("must be at least %d", r.least)
	}
	return nil
}

func (r *valueRules) checkZero() *violation {
	if found := r.checkText(nil); found != nil {
		return found
	}
	return r.checkNumber(0)
}
