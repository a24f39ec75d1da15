// Package wire looks into encoded protobuf messages, for the few hot paths that decode only a part of one.
package wire

import "google.golang.org/protobuf/encoding/protowire"

// Field is one field of an encoded message. Its slices point into that message.
type Field struct {
	Number protowire.Number
	// Encoded is the whole field with its tag, which is a valid message in itself.
	Encoded []byte
	// Value is the content of a string, bytes or message field, and is nil for any other.
	Value []byte
}

// Is reports whether this is the string, bytes or message field with a number.
func (f Field) Is(number protowire.Number) bool { return f.Number == number && f.Value != nil }

// Each calls visit for each field of a message in turn, and stops at the first error.
func Each(message []byte, visit func(Field) error) error {
	for len(message) > 0 {
		number, kind, tagLength := protowire.ConsumeTag(message)
		if tagLength < 0 {
			return protowire.ParseError(tagLength)
		}
		field := Field{Number: number}
		var length int
		if kind == protowire.BytesType {
			field.Value, length = protowire.ConsumeBytes(message[tagLength:])
		} else {
			length = protowire.ConsumeFieldValue(number, kind, message[tagLength:])
		}
		if length < 0 {
			return protowire.ParseError(length)
		}
		field.Encoded, message = message[:tagLength+length], message[tagLength+length:]
		if err := visit(field); err != nil {
			return err
		}
	}
	return nil
}

// Get returns the Value of a message's last field with a number. It returns nil if there is none, or if the message is
// malformed.
func Get(message []byte, number protowire.Number) (value []byte) {
	err := Each(message, func(field Field) error {
		if field.Number == number {
			value = field.Value
		}
		return nil
	})
	if err != nil {
		return nil
	}
	return value
}

// Count returns how many fields of a message have a number. In a malformed message it counts those before the fault.
func Count(message []byte, number protowire.Number) (count int) {
	_ = Each(message, func(field Field) error {
		if field.Number == number {
			count++
		}
		return nil
	})
	return count
}
