// Package part takes the large parts out of an inventory that most machines of a fleet have in common. Each is then
// sent and stored once, and is otherwise named by its digest. A kernel's configuration alone is 200 kB.
package part

import (
	"crypto/sha256"
	"reflect"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/intern"
)

// Kind says which part of an inventory a Part is.
type Kind int

// The kinds. Kernel is without its configuration, which stays the same while modules come and go.
const (
	PCI Kind = iota
	OSRelease
	Kernel
	KernelConfig
	CPU
	kinds
)

// Digest is the hash of a part's content.
type Digest [sha256.Size]byte

// Part is immutable, and equal ones are shared.
type Part struct {
	Kind   Kind
	Digest Digest
	// Content is an inventory with only this part set.
	Content *pb.Inventory
	// Size is the length of the content's encoding.
	Size int
}

// Set has the parts of one inventory, by kind. It has nil for a part that is empty.
type Set [kinds]*Part

var shared intern.Table[Digest, Part]

// Find returns the part with a digest, or nil if nothing in this process holds one.
func Find(digest []byte) *Part {
	if len(digest) != sha256.Size {
		return nil
	}
	return shared.Get(Digest(digest))
}

// Splitter splits inventories. It remembers where the last one kept its parts, so that a part which the next one shares
// with it is not hashed again. The zero Splitter is ready, and is safe for concurrent use.
type Splitter struct {
	mu     sync.Mutex
	places [kinds]any
	parts  Set
}

// Split returns an inventory's parts, and a copy of it without them. The inventory must not be modified afterwards.
func (s *Splitter) Split(inventory *pb.Inventory) (rest *pb.Inventory, parts Set, err error) {
	rest, host := ShallowCopy(inventory), inventory.GetHost()
	rest.Pci = nil
	var places [kinds]any
	if functions := inventory.GetPci(); len(functions) > 0 {
		places[PCI] = [2]**pb.PciFunction{&functions[0], &functions[len(functions)-1]}
	}
	if host != nil {
		rest.Host = ShallowCopy(host)
		rest.Host.OsRelease, rest.Host.Kernel, rest.Host.Cpu = nil, nil, nil
		places[OSRelease], places[KernelConfig] = placeOf(host.GetOsRelease()), placeOf(host.GetKernel().GetConfig())
	}
	if host.GetKernel() != nil {
		places[Kernel] = host.GetKernel()
	}
	if host.GetCpu() != nil {
		places[CPU] = host.GetCpu()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for kind, place := range places {
		if place == nil {
			continue
		}
		if place != s.places[kind] {
			made, err := share(Kind(kind), contentOf(Kind(kind), inventory))
			if err != nil {
				return nil, parts, err
			}
			s.parts[kind], s.places[kind] = made, place
		}
		parts[kind] = s.parts[kind]
	}
	return rest, parts, nil
}

// placeOf returns a value that is equal only for the very same map, or nil if the map is empty.
func placeOf(values map[string]string) any {
	if len(values) == 0 {
		return nil
	}
	return reflect.ValueOf(values).UnsafePointer()
}

func contentOf(kind Kind, inventory *pb.Inventory) *pb.Inventory {
	switch host := inventory.GetHost(); kind {
	case PCI:
		return &pb.Inventory{Pci: inventory.GetPci()}
	case OSRelease:
		return &pb.Inventory{Host: &pb.Host{OsRelease: host.GetOsRelease()}}
	case Kernel:
		kernel := ShallowCopy(host.GetKernel())
		kernel.Config = nil
		return &pb.Inventory{Host: &pb.Host{Kernel: kernel}}
	case KernelConfig:
		return &pb.Inventory{Host: &pb.Host{Kernel: &pb.Kernel{Config: host.GetKernel().GetConfig()}}}
	default:
		return &pb.Inventory{Host: &pb.Host{Cpu: host.GetCpu()}}
	}
}

func share(kind Kind, content *pb.Inventory) (*Part, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(content)
	if err != nil {
		return nil, err
	}
	digest := Digest(sha256.Sum256(encoded))
	return shared.Share(digest, func() *Part { return &Part{kind, digest, content, len(encoded)} }), nil
}

// Join returns a copy of an inventory with the parts put in. It shares their contents, so it must not be modified.
func (s Set) Join(rest *pb.Inventory) *pb.Inventory {
	whole := ShallowCopy(rest)
	whole.Pci, whole.Host = s.content(PCI).GetPci(), s.JoinHost(rest.GetHost())
	return whole
}

// JoinHost is Join for the host alone. It returns nil for nil.
func (s Set) JoinHost(rest *pb.Host) *pb.Host {
	if rest == nil {
		return nil
	}
	host := ShallowCopy(rest)
	host.OsRelease, host.Cpu, host.Kernel = s.content(OSRelease).GetHost().GetOsRelease(), s.content(CPU).GetHost().GetCpu(), s.content(Kernel).GetHost().GetKernel()
	if s[KernelConfig] != nil {
		host.Kernel = ShallowCopy(host.GetKernel())
		host.Kernel.Config = s.content(KernelConfig).GetHost().GetKernel().GetConfig()
	}
	return host
}

func (s Set) content(kind Kind) *pb.Inventory {
	if s[kind] == nil {
		return nil
	}
	return s[kind].Content
}

// Functions returns the PCI functions.
func (s Set) Functions() []*pb.PciFunction { return s.content(PCI).GetPci() }

// DigestOf returns the digest of one part, or the zero Digest if that part is empty.
func (s Set) DigestOf(kind Kind) (digest Digest) {
	if s[kind] != nil {
		digest = s[kind].Digest
	}
	return digest
}

// Digests returns the digest of each part that is not empty.
func (s Set) Digests() (digests [][]byte) {
	for _, p := range s {
		if p != nil {
			digests = append(digests, p.Digest[:])
		}
	}
	return digests
}

// ShallowCopy returns a message whose fields share their contents with the given one's, which may be nil.
func ShallowCopy[M proto.Message](message M) M {
	copied := message.ProtoReflect().New()
	message.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		copied.Set(field, value)
		return true
	})
	return copied.Interface().(M)
}
