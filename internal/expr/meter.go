package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"google.golang.org/protobuf/proto"
)

// meter counts the bytes that a run hands to functions. CEL's own cost is no bound on time or
// memory: it is charged after a call, and takes no notice of what a list holds. One replace
// could ask for gigabytes, and comparing forty lists, each the last one twice, would never end.
type meter struct {
	spent int
	// lengths has, by call, the length of a first operand whose others are yet to come.
	lengths map[int64]int
}

// meterName finds the meter among the variables. No expression can spell it.
const meterName = "@meter"

// valueBytes is what a value takes besides its contents.
const valueBytes = 16

// spend stops the run as CEL's cost limit does, since an error could be absorbed by || or all.
func (m *meter) spend(bytes int) {
	if m.spent += bytes; m.spent > maxHandledBytes {
		panic(interpreter.EvalCancelledError{Cause: interpreter.MemoryLimitExceeded})
	}
}

// weigh spends a value's size, all the way down, and returns it.
func (m *meter) weigh(value ref.Val) int {
	before := m.spent
	m.spend(valueBytes)
	switch value := value.(type) {
	case types.String:
		m.spend(len(value))
	case types.Bytes:
		m.spend(len(value))
	case *types.Optional:
		if value.HasValue() {
			m.weigh(value.GetValue())
		}
	case traits.Iterable:
		for each := value.Iterator(); each.HasNext() == types.True; {
			next := each.Next()
			m.weigh(next)
			if entries, isMap := value.(traits.Mapper); isMap {
				m.weigh(entries.Get(next))
			}
		}
	case traits.FieldTester:
		message, _ := value.(ref.Val).Value().(proto.Message)
		m.spend(proto.Size(message))
	}
	return m.spent - before
}

// payment charges for an operand once it is known, and so before the call that takes it.
type payment func(*meter, ref.Val)

func (pay payment) exec(step interpreter.InterpretableV2, frame *interpreter.ExecutionFrame) ref.Val {
	value := step.Exec(frame)
	found, _ := frame.ResolveName(meterName)
	pay(found.(*meter), value)
	return value
}

type paidStep struct {
	interpreter.InterpretableV2

	pay payment
}

func (s paidStep) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return s.pay.exec(s.InterpretableV2, frame)
}

// paidAttribute is a paidStep that CEL can still index with, as it does with the b of a[b].
type paidAttribute struct {
	interpreter.InterpretableAttribute

	pay payment
}

func (a paidAttribute) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return a.pay.exec(a.InterpretableAttribute, frame)
}
