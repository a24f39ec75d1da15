package expr

import (
	"strings"
	"sync"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// maxCachedResults limits the size of a resultCache, which would otherwise grow with every shape that it has ever seen.
const maxCachedResults = 2048

// resultCache holds one program's result for each cacheKey.
type resultCache struct {
	mu      sync.RWMutex
	entries map[cacheKey]cachedResult
}

// cacheKey is everything that a cached result depends on.
type cacheKey struct {
	shape machine.ID
	parts part.Set
	// host is the rest of the host, which is immutable. It is nil if only parts are read.
	host *pb.Host
	// These list the facts about the host that have no value.
	unknownFacts, absentFacts string
	// compared is nil if the result does not depend on the baseline, as on most machines.
	compared   *baseline.Comparison
	assumption baseline.Assumption
	// handedOver lists the indexes of a pool's devices that were handed over, as text so that the key is comparable.
	handedOver string
	// explained is set for a result of Explain, perDevice for one of Select, and onlyPhysicalNICs too for one of
	// SelectPhysicalNICs.
	explained, perDevice, onlyPhysicalNICs bool
}

type cachedResult struct {
	value any
	err   error
}

// cached calls evaluate once for all machines that share what the expression reads, such as their shape or their kernel.
// A fleet has few of each, so most nodes cost no evaluation at all. Evaluating keeps to the Input's Pace.
func cached[T any](p *Program, in *Input, key cacheKey, evaluate func() (T, error)) (T, error) {
	if err := p.checkReported(in.Machine); err != nil {
		var none T
		return none, err
	}
	if !p.ReadsHardware() || p.reads.isPerNode(in.Machine) {
		return paced(p, in, key, evaluate)
	}
	known := p.results.get(p.sharedKey(in, key))
	if value, found := known.value.(T); found {
		return value, known.err
	}
	return evaluateAndShare(p, in, key, evaluate)
}

// evaluateAndShare is apart from cached so that a result which is known costs no allocation.
func evaluateAndShare[T any](p *Program, in *Input, key cacheKey, evaluate func() (T, error)) (T, error) {
	return paced(p, in, key, func() (T, error) {
		value, err := evaluate()
		p.results.put(p.sharedKey(in, key), cachedResult{value, err})
		return value, err
	})
}

// sharedKey adds to a key whatever the expression reads of the machine.
func (p *Program) sharedKey(in *Input, key cacheKey) cacheKey {
	if p.ReadsDeviceLists() || key.perDevice {
		if key.shape = in.Machine.CoarseID; p.reads.details || key.explained {
			key.shape = in.Machine.ID
		}
	}
	if c := in.Compared; p.ReadsDeviceLists() &&
		(key.explained || key.assumption != baseline.Assumption{} || len(c.Unreadable) > 0 || p.reads.missing && len(c.Missing) > 0) {
		key.compared = c
	}
	for _, kind := range p.reads.parts {
		key.parts[kind] = in.Machine.Parts[kind]
	}
	if host := in.Machine.Host; p.reads.otherHostUses > 0 {
		key.host = host
	} else if p.reads.host {
		key.unknownFacts, key.absentFacts = strings.Join(host.GetUnknown(), " "), strings.Join(host.GetAbsent(), " ")
	}
	return key
}

func (c *resultCache) get(key cacheKey) cachedResult {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[key]
}

func (c *resultCache) put(key cacheKey, result cachedResult) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= maxCachedResults {
		c.entries = map[cacheKey]cachedResult{}
	}
	c.entries[key] = result
}
