package expr

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// Results holds what expressions gave on one node, with the values that they read. A result is used again only for the
// same values. Once it has been filled, it is safe for concurrent use.
type Results struct {
	machine  *machine.Machine
	compared *baseline.Comparison
	entries  map[resultKey][]result
}

type resultKey struct {
	program *Program
	cacheKey
}

// result has the variables that can differ between the runs of one decision. They are nil unless the program reads them.
type result struct {
	cachedResult

	node     *pb.NodeVariable
	features map[string]string
}

func (r *Results) find(p *Program, in *Input, key cacheKey) (cachedResult, bool) {
	if r == nil {
		return cachedResult{}, false
	}
	for _, known := range r.entries[resultKey{p, key}] {
		if (!p.reads.node || proto.Equal(known.node, in.Node())) && (!p.reads.features || maps.Equal(known.features, in.Features)) && r.hasHardwareOf(in) {
			return known.cachedResult, true
		}
	}
	return cachedResult{}, false
}

func (r *Results) hasHardwareOf(in *Input) bool {
	sameMachine := r.machine == in.Machine || in.Machine != nil && r.machine.Equal(in.Machine) &&
		slices.EqualFunc(r.machine.Faults, in.Machine.Faults, func(a, b *pb.Fault) bool { return proto.Equal(a, b) })
	return sameMachine && (r.compared == in.Compared || r.compared != nil && in.Compared != nil && r.compared.Raised.Equal(in.Compared.Raised))
}

// add does nothing to a nil Results. Every Input that it is given must have the same hardware.
func (r *Results) add(p *Program, in *Input, key cacheKey, given cachedResult) {
	if r == nil {
		return
	}
	if r.entries == nil {
		r.machine, r.compared, r.entries = in.Machine, in.Compared, map[resultKey][]result{}
	}
	next := result{cachedResult: given}
	if p.reads.node {
		next.node = proto.CloneOf(in.Node()) // A decision goes on to change its labels.
	}
	if p.reads.features {
		next.features = maps.Clone(in.Features)
	}
	r.entries[resultKey{p, key}] = append(r.entries[resultKey{p, key}], next)
}
