package kernellog

import (
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

// MaxFaults is how many faults from the log are kept.
const MaxFaults = 64

// rank orders the faults from the log by how much they matter.
type rank int

const (
	notice rank = iota
	fatalIfNew
	fatal
)

func rankOf(f *pb.Fault) rank {
	switch {
	case fault.Severity(f.GetSeverity()) == fault.Fatal:
		return fatal
	case f.GetFatalIfNew():
		return fatalIfNew
	default:
		return notice
	}
}

// change says what a line did to a faultSet.
type change int

const (
	unchanged change = iota
	changed
	repeatedFatal
	newFatal
)

// faultSet holds one fault for each key, and no more than MaxFaults.
type faultSet map[fault.Key]*entry

type entry struct {
	fault *pb.Fault
	// ends is when the fault ends, unless it is Fatal.
	ends time.Time
}

// add takes over the fault of one line.
func (s faultSet) add(f *pb.Fault, ends time.Time) change {
	key := fault.KeyOf(f)
	known := s[key]
	if known == nil && len(s) >= MaxFaults && !s.dropOneBelow(rankOf(f)) {
		return unchanged
	}
	if known == nil || rankOf(f) > rankOf(known.fault) {
		s[key] = &entry{fault: f, ends: ends}
		if rankOf(f) == fatal {
			return newFatal
		}
		return changed
	}
	if ends.After(known.ends) {
		known.ends = ends
	}
	// An acceptance covers the lines up to a sequence number. So a fatal line must move that number, and a milder
	// line with the same key must not.
	if rankOf(f) == notice || rankOf(f) < rankOf(known.fault) || f.GetSequence() == known.fault.GetSequence() {
		return unchanged
	}
	known.fault.Sequence, known.fault.Logged = f.Sequence, f.GetLogged()
	if rankOf(f) == fatal {
		return repeatedFatal
	}
	return changed
}

// dropOneBelow makes room for a fault of the given rank, if there is one that matters less. A fault never displaces its
// equal, or a storm of distinct ones would change the report for as long as it lasted.
func (s faultSet) dropOneBelow(limit rank) bool {
	var least *entry
	for _, e := range s {
		r := rankOf(e.fault)
		if r < limit && (least == nil || r < rankOf(least.fault) || r == rankOf(least.fault) && e.ends.Before(least.ends)) {
			least = e
		}
	}
	if least != nil {
		delete(s, fault.KeyOf(least.fault))
	}
	return least != nil
}

// expire removes the Notices that have ended.
func (s faultSet) expire(now time.Time) change {
	result := unchanged
	for key, e := range s {
		if rankOf(e.fault) != fatal && !e.ends.After(now) {
			delete(s, key)
			result = changed
		}
	}
	return result
}

// list returns a sorted copy of the faults.
func (s faultSet) list() []*pb.Fault {
	faults := make([]*pb.Fault, 0, len(s))
	for _, e := range s {
		faults = append(faults, proto.CloneOf(e.fault))
	}
	return fault.Sorted(faults)
}
