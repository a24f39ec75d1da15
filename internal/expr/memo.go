package expr

import (
	"fmt"
	"sync"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// maxAnswers bounds a memo where shapes keep coming and going.
const maxAnswers = 2048

// memo holds one program's answer for each shape of machine.
type memo struct {
	mu      sync.RWMutex
	byShape map[question]answer
}

// question is all that a remembered answer depends on.
type question struct {
	shape machine.ShapeID
	// handedOver spells out which of the shape's devices were handed over. It is usually empty.
	handedOver string
}

type answer struct {
	value any
	err   error
}

// remember runs an expression once for each shape, where the shape is all that
// it reads. That is what makes a fleet cost little more than its models.
func remember[T any](p *Program, in *Input, handedOver []int, evaluate func() (T, error)) (T, error) {
	if !p.reads.hardware || p.reads.node || p.reads.identity || p.reads.missing && len(in.Missing) > 0 {
		return evaluate()
	}
	asked := question{shape: in.Machine.ID}
	if len(handedOver) > 0 {
		asked.handedOver = fmt.Sprint(handedOver)
	}
	p.answers.mu.RLock()
	known := p.answers.byShape[asked]
	p.answers.mu.RUnlock()
	if value, found := known.value.(T); found {
		return value, known.err
	}

	value, err := evaluate()
	p.answers.mu.Lock()
	defer p.answers.mu.Unlock()
	if p.answers.byShape == nil || len(p.answers.byShape) >= maxAnswers {
		p.answers.byShape = map[question]answer{}
	}
	p.answers.byShape[asked] = answer{value, err}
	return value, err
}
