package validation

import (
	"fmt"
	"math"
	"reflect"
	"sync"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// maxFieldNumber lets the walk count a message's fields in an array on its stack.
const maxFieldNumber = 31

// messageRules is what the walk needs to know about one type of message, or about the entries of a map.
type messageRules struct {
	fields [maxFieldNumber + 1]*fieldRules
	// needed has the fields that may not be left out, and neededOneofs the oneofs.
	needed       []*fieldRules
	neededOneofs []protoreflect.OneofDescriptor
	// memory is about how many bytes one decoded message takes, without what its fields point to.
	memory int
}

type fieldRules struct {
	name     string
	number   protowire.Number
	wireType protowire.Type
	repeated bool
	// message is nil for a scalar.
	message *messageRules

	required           bool
	minItems, maxItems uint64
	value              valueRules
}

// compiled maps a message's descriptor to its rules.
var compiled sync.Map

func rulesOf(message protoreflect.MessageDescriptor) (*messageRules, error) {
	if known, found := compiled.Load(message); found {
		return known.(*messageRules), nil
	}
	rules, err := compiler{}.message(message)
	if err == nil {
		compiled.Store(message, rules)
	}
	return rules, err
}

// compiler has the messages that have been reached so far, because a message may contain itself.
type compiler map[protoreflect.MessageDescriptor]*messageRules

func (c compiler) message(message protoreflect.MessageDescriptor) (*messageRules, error) {
	if known := c[message]; known != nil {
		return known, nil
	}
	if proto.HasExtension(message.Options(), validate.E_Message) {
		return nil, fmt.Errorf("%s: rules on a whole message are not supported", message.FullName())
	}
	rules := &messageRules{}
	c[message] = rules
	if goType, err := protoregistry.GlobalTypes.FindMessageByName(message.FullName()); err == nil { // A map's entry has none.
		rules.memory = int(reflect.TypeOf(goType.Zero().Interface()).Elem().Size())
	}
	for i := range message.Fields().Len() {
		descriptor := message.Fields().Get(i)
		field, err := c.field(descriptor)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", descriptor.FullName(), err)
		}
		rules.fields[field.number] = field
		// A scalar that is left out counts as zero, unless it is optional.
		if field.required || field.minItems > 0 || !field.repeated && !descriptor.HasPresence() && field.value.checkZero() != nil {
			rules.needed = append(rules.needed, field)
		}
	}
	for i := range message.Oneofs().Len() {
		if oneof := message.Oneofs().Get(i); proto.GetExtension(oneof.Options(), validate.E_Oneof).(*validate.OneofRules).GetRequired() {
			rules.neededOneofs = append(rules.neededOneofs, oneof)
		}
	}
	return rules, nil
}

func (c compiler) field(descriptor protoreflect.FieldDescriptor) (_ *fieldRules, err error) {
	f := &fieldRules{
		name: string(descriptor.Name()), number: descriptor.Number(), wireType: wireTypeOf(descriptor.Kind()),
		repeated: descriptor.Cardinality() == protoreflect.Repeated, maxItems: math.MaxUint64,
		value: valueRules{maxBytes: maxTextBytes, maxLength: math.MaxUint64, least: math.MinInt32},
	}
	if f.number > maxFieldNumber || f.repeated && f.wireType != protowire.BytesType {
		return nil, fmt.Errorf("a list of numbers, or a field number above %d, is not supported", maxFieldNumber)
	}
	if descriptor.Message() != nil {
		if f.message, err = c.message(descriptor.Message()); err != nil {
			return nil, err
		}
	}
	return f, f.add(proto.GetExtension(descriptor.Options(), validate.E_Field).(*validate.FieldRules).ProtoReflect())
}

// add takes in a FieldRules, or one of the messages inside it.
func (f *fieldRules) add(rules protoreflect.Message) (err error) {
	for rule, value := range rules.Range {
		switch string(rule.Parent().Name()) + "." + string(rule.Name()) {
		case "FieldRules.string", "FieldRules.bytes", "FieldRules.int32", "FieldRules.repeated", "FieldRules.map", "RepeatedRules.items":
			err = f.add(value.Message())
		case "MapRules.keys":
			err = f.message.fields[1].add(value.Message())
		case "MapRules.values":
			err = f.message.fields[2].add(value.Message())
		case "FieldRules.required":
			f.required = value.Bool()
		case "RepeatedRules.min_items":
			f.minItems = value.Uint()
		case "RepeatedRules.max_items", "MapRules.max_pairs":
			f.maxItems = value.Uint()
		default:
			err = f.value.add(rule, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	default:
		return protowire.VarintType
	}
}
