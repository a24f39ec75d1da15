package expr

import (
	"sync"

	"github.com/nodemuster/nodemuster/services/planner/machine"
)

// maxAnswers bounds a memo where shapes keep coming and going.
const maxAnswers = 2048

// memo holds one program's answer for each shape of machine.
type memo struct {
	mu      sync.RWMutex
	byShape map[machine.ShapeID]answer
}

type answer struct {
	value any
	err   error
}

// remember runs an expression once for each shape, where the shape is all that
// it reads. That is what makes a fleet cost little more than its models.
func remember[T any](p *Program, in *Input, evaluate func() (T, error)) (T, error) {
	if !p.reads.hardware || p.reads.node || p.reads.identity || p.reads.missing && len(in.Missing) > 0 {
		return evaluate()
	}
	p.answers.mu.RLock()
	known := p.answers.byShape[in.Machine.ID]
	p.answers.mu.RUnlock()
	if value, found := known.value.(T); found {
		return value, known.err
	}

	value, err := evaluate()
	p.answers.mu.Lock()
	defer p.answers.mu.Unlock()
	if p.answers.byShape == nil || len(p.answers.byShape) >= maxAnswers {
		p.answers.byShape = map[machine.ShapeID]answer{}
	}
	p.answers.byShape[in.Machine.ID] = answer{value, err}
	return value, err
}
