package expr

import (
	"fmt"
	"sync"

	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// maxCachedResults limits the size of a resultCache, which would otherwise grow with every shape that it has ever seen.
const maxCachedResults = 2048

// resultCache holds one program's result for each machine.Shape.
type resultCache struct {
	mu      sync.RWMutex
	entries map[cacheKey]cachedResult
}

// cacheKey is everything that a cached result depends on.
type cacheKey struct {
	shape machine.ShapeID
	// handedOver lists the indexes of the devices that were handed over, as text so that the key is comparable. It is
	// usually empty.
	handedOver string
}

type cachedResult struct {
	value any
	err   error
}

// cached calls evaluate once for each machine.Shape, if the expression reads nothing but the shape, and otherwise every
// time. A fleet has few shapes, so most nodes cost no evaluation at all.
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
