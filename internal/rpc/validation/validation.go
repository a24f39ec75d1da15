// Package validation checks requests against the buf.validate rules in the .proto files.
//
// It checks a request's bytes before they are decoded, because decoding is where the cost is: two bytes can stand for a
// message of three hundred. That is also why it does not use protovalidate, which needs the decoded message, and would
// link CEL into every program. It knows only the kinds of rule that our files use, and refuses to run with any other.
package validation

import (
	"google.golang.org/protobuf/proto"
)

const (
	// maxTextBytes applies to a string that has no limit of its own. No Kubernetes object can hold a longer one.
	maxTextBytes = 3 << 20
	// maxDepth is how deep messages may nest. Each level of JSON in a Struct takes up to three.
	maxDepth = 128
	// The limits on lists multiply, so the memory that a whole request would take is limited too: to maxGrowth times its
	// size plus spareBytes, and never more than maxDecodedBytes.
	maxGrowth       = 10
	spareBytes      = 1 << 20
	maxDecodedBytes = 48 << 20
)

// Decode checks an encoded message, and then unmarshals it. The error names the first field that breaks a rule.
func Decode(encoded []byte, into proto.Message) error {
	if err := CheckEncoded(encoded, into); err != nil {
		return err
	}
	return proto.Unmarshal(encoded, into)
}

// Check returns the error that Decode would give for a message, so that a sender can keep within the limits.
func Check(message proto.Message) error {
	encoded, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	return CheckEncoded(encoded, message)
}

// CheckEncoded is the check that Decode makes, for a caller that decodes in its own way. Like gives the message's type.
func CheckEncoded(encoded []byte, like proto.Message) error {
	rules, err := rulesOf(like.ProtoReflect().Descriptor())
	if err != nil {
		return err
	}
	w := walker{size: len(encoded), limit: min(maxGrowth*len(encoded)+spareBytes, maxDecodedBytes)}
	if found := w.message(rules, encoded, 0); found != nil {
		return found
	}
	return nil
}
