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
	used int
	// lengths has, by call, the length of a first operand whose others are yet to come.
	lengths map[int64]int
}

// meterName finds the meter among the variables. No expression can spell it.
const meterName = "@meter"

// valueBytes is what a value takes besides its contents.
const valueBytes = 16

// add stops the run as CEL's cost limit does, since an error could be absorbed by || or all.
func (m *meter) add(bytes int) {
	if m.used += bytes; m.used > maxHandledBytes {
		panic(interpreter.EvalCancelledError{Cause: interpreter.MemoryLimitExceeded})
	}
}

// chargeSize spends a value's size, all the way down, and returns it.
func (m *meter) chargeSize(value ref.Val) int {
	before := m.used
	m.add(valueBytes)
	switch value := value.(type) {
	case types.String:
		m.add(len(value))
	case types.Bytes:
		m.add(len(value))
	case *types.Optional:
		if value.HasValue() {
			m.chargeSize(value.GetValue())
		}
	case traits.Iterable:
		for each := value.Iterator(); each.HasNext() == types.True; {
			next := each.Next()
			m.chargeSize(next)
			if entries, isMap := value.(traits.Mapper); isMap {
				m.chargeSize(entries.Get(next))
			}
		}
	case traits.FieldTester:
		message, _ := value.(ref.Val).Value().(proto.Message)
		m.add(proto.Size(message))
	}
	return m.used - before
}

// chargeFunc charges for an operand once it is known, and so before the call that takes it.
type chargeFunc func(*meter, ref.Val)

func (charge chargeFunc) exec(step interpreter.InterpretableV2, frame *interpreter.ExecutionFrame) ref.Val {
	value := step.Exec(frame)
	found, _ := frame.ResolveName(meterName)
	charge(found.(*meter), value)
	return value
}

type meteredStep struct {
	interpreter.InterpretableV2

	charge chargeFunc
}

func (s meteredStep) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return s.charge.exec(s.InterpretableV2, frame)
}

// meteredAttribute is a paidStep that CEL can still index with, as it does with the b of a[b].
type meteredAttribute struct {
	interpreter.InterpretableAttribute

	charge chargeFunc
}

func (a meteredAttribute) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return a.charge.exec(a.InterpretableAttribute, frame)
}
