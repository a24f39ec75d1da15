package expr

import (
	"fmt"
	"sync"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// maxCachedResults bounds a memo where shapes keep coming and going.
const maxCachedResults = 2048

// resultCache holds one program's answer for each shape of machine.
type resultCache struct {
	mu      sync.RWMutex
	entries map[cacheKey]cachedResult
}

// cacheKey is all that a remembered answer depends on.
type cacheKey struct {
	shape machine.ShapeID
	// handedOver spells out which of the shape's devices were handed over. It is usually empty.
	handedOver string
}

type cachedResult struct {
	value any
	err   error
}

// cached runs an expression once for each shape, where the shape is all that
// it reads. That is what makes a fleet cost little more than its models.
func cached[T any](p *Program, in *Input, handedOver []int, evaluate func() (T, error)) (T, error) {
	if !p.reads.hardware || p.reads.node || p.reads.addresses || p.reads.missing && len(in.Missing) > 0 {
		return evaluate()
	}
	key := cacheKey{shape: in.Machine.ID}
	if len(handedOver) > 0 {
		key.handedOver = fmt.Sprint(handedOver)
	}
	p.results.mu.RLock()
	known := p.results.entries[key]
	p.results.mu.RUnlock()
	if value, found := known.value.(T); found {
		return value, known.err
	}

	value, err := evaluate()
	p.results.mu.Lock()
	defer p.results.mu.Unlock()
	if p.results.entries == nil || len(p.results.entries) >= maxCachedResults {
		p.results.entries = map[cacheKey]cachedResult{}
	}
	p.results.entries[key] = cachedResult{value, err}
	return value, err
}
