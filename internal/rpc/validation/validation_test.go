package validation

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"buf.build/go/protovalidate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// requestMessages returns every message of ours that a request of any method can hold.
func requestMessages() (messages []protoreflect.MessageDescriptor) {
	var add func(protoreflect.MessageDescriptor)
	add = func(message protoreflect.MessageDescriptor) {
		if message == nil || message.IsMapEntry() || message.ParentFile().Package() != "nodemuster.v1" || slices.Contains(messages, message) {
			return
		}
		messages = append(messages, message)
		for i := range message.Fields().Len() {
			add(message.Fields().Get(i).Message())
		}
	}
	protoregistry.GlobalFiles.RangeFilesByPackage("nodemuster.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for methods, j := file.Services().Get(i).Methods(), 0; j < methods.Len(); j++ {
				add(methods.Get(j).Input())
			}
		}
		return true
	})
	return messages
}

func statedRules(field protoreflect.FieldDescriptor) *validate.FieldRules {
	return proto.GetExtension(field.Options(), validate.E_Field).(*validate.FieldRules)
}

func TestEveryListAndMapOfARequestHasALimit(t *testing.T) {
	messages := requestMessages()
	require.Contains(t, messages, (&pb.Interface{}).ProtoReflect().Descriptor())
	for _, message := range messages {
		_, err := rulesOf(message)
		require.NoError(t, err)
		for i := range message.Fields().Len() {
			if field := message.Fields().Get(i); field.Cardinality() == protoreflect.Repeated {
				assert.Positive(t, statedRules(field).GetRepeated().GetMaxItems()+statedRules(field).GetMap().GetMaxPairs(), "%s has no limit", field.FullName())
			}
		}
	}
}

// randomizer fills messages with values that are mostly valid, and now and then at or just past a limit.
type randomizer struct{ *rand.Rand }

func (r randomizer) near(usual int, limits ...uint64) int {
	if limit := limits[r.IntN(len(limits))]; limit > 0 && limit <= 1<<16 && r.IntN(6) == 0 {
		return int(limit) - 1 + r.IntN(3)
	}
	return usual
}

func (r randomizer) scalar(field protoreflect.FieldDescriptor, rules *validate.FieldRules) protoreflect.Value {
	switch text := rules.GetString(); {
	case text.HasPattern():
		return protoreflect.ValueOfString([]string{"0000:19:00.0", "0000:19:00.8", "pods", ""}[r.IntN(4)])
	case field.Kind() == protoreflect.StringKind:
		length := r.near(2, text.GetMinLen(), text.GetMaxLen(), text.GetMaxBytes())
		return protoreflect.ValueOfString(strings.Repeat([]string{"a", "é"}[r.IntN(2)], length))
	case field.Kind() == protoreflect.BytesKind:
		return protoreflect.ValueOfBytes(make([]byte, r.near(int(rules.GetBytes().GetLen()), rules.GetBytes().GetLen(), rules.GetBytes().GetMaxLen())))
	case field.Kind() == protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(r.Int32N(4) - 1)
	default:
		return field.Default()
	}
}

func (r randomizer) fill(message protoreflect.Message, depth int) {
	for fields, i := message.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		field, rules := fields.Get(i), statedRules(fields.Get(i))
		switch {
		case r.IntN(8) == 0, field.Message() != nil && (depth > 2 || field.Message().ParentFile().Package() != "nodemuster.v1"):
		case field.IsMap():
			entries, value := message.Mutable(field).Map(), r.scalar(field.MapValue(), rules.GetMap().GetValues())
			entries.Set(r.scalar(field.MapKey(), rules.GetMap().GetKeys()).MapKey(), value)
			for key := range r.near(1, min(rules.GetMap().GetMaxPairs(), 64)) - 1 {
				entries.Set(protoreflect.ValueOfString(string(rune('A'+key))).MapKey(), value)
			}
		case field.IsList():
			list := message.Mutable(field).List()
			item := list.NewElement()
			if field.Message() != nil {
				r.fill(item.Message(), depth+1)
			} else {
				item = r.scalar(field, rules.GetRepeated().GetItems())
			}
			for range r.near(1, min(rules.GetRepeated().GetMaxItems(), 64)) {
				list.Append(item)
			}
		case field.Message() != nil:
			r.fill(message.Mutable(field).Message(), depth+1)
		default:
			message.Set(field, r.scalar(field, rules))
		}
	}
}

func TestItAgreesWithProtovalidate(t *testing.T) {
	answers := map[bool]int{}
	for _, descriptor := range requestMessages() {
		random := randomizer{rand.New(rand.NewPCG(1, 2))}
		messageType, err := protoregistry.GlobalTypes.FindMessageByName(descriptor.FullName())
		require.NoError(t, err)
		for range 100 {
			message := messageType.New()
			random.fill(message, 0)
			want, got := protovalidate.Validate(message.Interface(), protovalidate.WithFailFast()), Check(message.Interface())
			require.Equal(t, want == nil, got == nil, "%s: protovalidate says %v, and Check %v", descriptor.FullName(), want, got)
			answers[got == nil]++
		}
	}
	require.Greater(t, min(answers[true], answers[false]), 500)
}

func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(content...))
}

// nicWith is an Inventory's field for a NIC with so many empty interfaces.
func nicWith(interfaces int) []byte {
	return field(2, field(1, []byte("0000:19:00.0")), field(15, bytes.Repeat(field(4), interfaces)))
}

func TestRefusalsComeBeforeDecoding(t *testing.T) {
	for want, encoded := range map[string][]byte{
		"devices[0].nic.interfaces: must contain no more than 1024 items":               nicWith(2_000_000),
		"decoding would pass the limit of 21180 KiB of memory for a request of 2064000": bytes.Repeat(nicWith(1022), 1000),
		"host: must be given only once":                                                 slices.Concat(field(9), field(9)),
		"devices[0].pci_address: must match":                                            field(2),
		"devices[0]: cannot be decoded":                                                 field(2, []byte{0xff}),
		"devices[0].driver: must be at most 1024 bytes":                                 field(2, field(7, make([]byte, 1025))),
	} {
		var inventory pb.Inventory
		require.ErrorContains(t, Decode(encoded, &inventory), want)
		require.Zero(t, proto.Size(&inventory), "nothing is decoded")
	}
	require.NoError(t, Decode(nicWith(1024), &pb.Inventory{}))
	require.NoError(t, Decode(slices.Concat(field(30, []byte("from a newer probe")), field(1000)), &pb.Inventory{}))
	require.EqualError(t, Check(&pb.Taint{Key: strings.Repeat("k", maxTextBytes+1)}), "key: must be at most 3145728 bytes")

	deep := structpb.NewNullValue()
	for range maxDepth {
		deep = structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{deep}})
	}
	require.ErrorContains(t, Check(deep), "messages must nest no more than 128 deep")
}

func TestTheLargestReportsTakeAboutTenTimesTheirSize(t *testing.T) {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	// Unknown fields pad the report to the size that lets it have the most interfaces.
	encoded := field(1000, make([]byte, 3<<20))
	for next := encoded; CheckEncoded(next, &pb.Inventory{}) == nil; next = append(next, nicWith(1024)...) {
		encoded = next
	}
	before, inventory := live(), &pb.Inventory{}
	require.NoError(t, Decode(encoded, inventory))
	require.InDelta(t, maxGrowth, float64(live()-before)/float64(len(encoded)), 1.5)
	runtime.KeepAlive(inventory)
	runtime.KeepAlive(encoded)
}

func FuzzDecode(f *testing.F) {
	f.Add(nicWith(2))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if inventory := (&pb.Inventory{}); Decode(encoded, inventory) == nil {
			require.NoError(t, protovalidate.Validate(inventory))
		}
	})
}
