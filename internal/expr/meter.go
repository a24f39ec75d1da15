package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"google.golang.org/protobuf/proto"
)

// meter counts the bytes that a run passes to functions, and stops the run at maxHandledBytes.
//
// CEL's own cost limit bounds neither time nor memory, because it is charged after a call and ignores what a list
// contains. A single replace could allocate gigabytes, and comparing forty nested lists that each hold the previous one
// twice would never finish.
type meter struct {
	used int
	// withheld is the part of the limit that the run may not use, because its Pace has too little allowance.
	withheld int
	// lengths has the length of each call's first operand, by the call's id. addProduct needs it when the other
	// operands are evaluated.
	lengths map[int64]int
}

// meterName is the variable through which a step finds the meter. It is not a valid identifier, so no expression can
// refer to it.
const meterName = "@meter"

// valueBytes is the overhead that is counted for each value, on top of its contents.
const valueBytes = 16

// add counts bytes. Past the limit it cancels the run with a panic, as CEL's cost limit does, because operators such as
// || and all would absorb an ordinary error.
func (m *meter) add(bytes int) {
	if m.used += bytes; m.used > maxHandledBytes-m.withheld {
		panic(interpreter.EvalCancelledError{Cause: interpreter.MemoryLimitExceeded})
	}
}

// chargeSize counts the size of a value and of everything inside it, and returns that size.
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

// chargeFunc counts the cost of one operand. It runs after the operand is evaluated and before the call that uses it.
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

// meteredAttribute is a meteredStep for an attribute. It keeps the attribute's interface, which CEL needs to use it as
// the b in a[b].
type meteredAttribute struct {
	interpreter.InterpretableAttribute

	charge chargeFunc
}

func (a meteredAttribute) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return a.charge.exec(a.InterpretableAttribute, frame)
}
