package host

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/jobs"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
	"github.com/nodemuster/nodemuster/internal/rpc/validation"
)

// These say how often a fact is read on a running kernel.
const (
	everyScan time.Duration = 0
	minutely                = time.Minute
	once      time.Duration = math.MaxInt64
)

var errNoAnswer = fmt.Errorf("no answer within %v", jobs.Timeout)

type state int

const (
	unread state = iota
	known
	absent  // the machine has never offered it
	unknown // reading it failed, or it has gone
)

// fact is some fields of a Host that are read together, and so are known or unknown together.
type fact struct {
	fields   []string // JSON paths
	interval time.Duration
	// read returns a Host that has only these fields. Its error is fs.ErrNotExist if the machine does not offer them.
	read func() (*pb.Host, error)

	pending  *attempt
	readAt   time.Time
	state    state
	value    *pb.Host
	err      error
	wasKnown bool
}

// attempt is one read of a fact. It may outlast its scan: a disk's attributes wait while the disk is being reset, and so
// does a file on that disk.
type attempt struct {
	job   jobs.Job
	value *pb.Host
	err   error
}

// start returns the job that reads the fact, or nil if none is due or the last one has yet to be collected.
func (f *fact) start(now time.Time) *jobs.Job {
	age := now.Sub(f.readAt)
	if f.pending != nil || f.state == known && age < f.interval || f.state == absent && age < min(f.interval, minutely) {
		return nil
	}
	a := &attempt{}
	a.job = jobs.Job{Key: jobs.Key{Kind: f.fields[0]}, Do: func() { a.value, a.err = f.read() }}
	f.pending, f.readAt = a, now
	return &a.job
}

// finish collects what was read, and reports whether the fact has changed.
func (f *fact) finish() (changed bool) {
	if f.pending == nil {
		return false
	}
	var value *pb.Host
	if f.err = errNoAnswer; f.pending.job.Returned() {
		value, f.err, f.pending = f.pending.value, f.pending.err, nil
	}
	before, differs := f.state, f.err == nil && !proto.Equal(f.value, value)
	if differs {
		f.err = validation.Check(value) // One value that is too long would have a planner refuse the whole report.
	}
	switch {
	case f.err == nil:
		f.state, f.wasKnown = known, true
		if differs {
			f.value, changed = value, true
		}
	case errors.Is(f.err, fs.ErrNotExist) && !f.wasKnown:
		f.state = absent
	default:
		f.state = unknown
	}
	return changed || f.state != before
}

// readError names the file that could not be read, or else the fact.
func (f *fact) readError() *pb.ReadError {
	if inFile, ok := errors.AsType[*fs.PathError](f.err); ok {
		return &pb.ReadError{Subject: sysroot.ValidUTF8(inFile.Path), Error: sysroot.ValidUTF8(inFile.Err.Error())}
	}
	return &pb.ReadError{Subject: "host." + f.fields[0], Error: sysroot.ValidUTF8(f.err.Error())}
}
