package expr

import (
	"sync"

	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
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
	shape machine.ID
	// compared is nil if the result does not depend on the baseline, as on most machines.
	compared   *baseline.Comparison
	assumption baseline.Assumption
	// handedOver lists the indexes of a pool's devices that were handed over, as text so that the key is comparable.
	handedOver string
	// explained is set for a result of Explain.
	explained bool
}

type cachedResult struct {
	value any
	err   error
}

// cached calls evaluate once for each machine.Shape, if the expression reads nothing but the shape, and otherwise every
// time. A fleet has few shapes, so most nodes cost no evaluation at all.
func cached[T any](p *Program, in *Input, key cacheKey, evaluate func() (T, error)) (T, error) {
	if !p.ReadsHardware() || p.reads.node || p.reads.needsFullDevices(in.Machine) || p.reads.faults && len(in.Machine.Faults) > 0 {
		return evaluate()
	}
	key.shape = in.Machine.ID
	if c := in.Compared; p.ReadsDevices() &&
		(key.explained || key.assumption != baseline.Assumption{} || len(c.Unreadable) > 0 || p.reads.missing && len(c.Missing) > 0) {
		key.compared = c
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
