// Package kernellog follows the kernel's log, and keeps the faults that GPU, NVSwitch, NIC and Neuron drivers report in it.
package kernellog

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/wake"
)

const (
	// recheckInterval is the longest time between two reads. The kernel announces new lines, so this is only for
	// retrying a log that cannot be read, for ending Notices, and for file systems that announce nothing.
	recheckInterval = 2 * time.Second
	// fillDelay lets whoever has just created the file write it, so that its old lines are part of the first read.
	fillDelay = 20 * time.Millisecond
	// maxError is the longest error that an inventory may hold, in bytes.
	maxError = 512
)

// Options say what a Follower reads.
type Options struct {
	// Path is /dev/kmsg, or a regular file of records in the same format.
	Path string
	// Sysroot is the folder whose proc/uptime says how old the lines of a regular file are.
	Sysroot string
	// GPUInSlot returns the address of the GPU in a slot such as 0000:1b:00, or "" if it knows of none.
	GPUInSlot func(slot string) string
}

// Report is what the log adds to an inventory.
type Report struct {
	Faults []*pb.Fault
	Status *pb.KernelLog
}

// Follower reads the log and keeps its faults. It is not safe for concurrent use.
type Follower struct {
	options Options
	// readable is notified when there may be more to read.
	readable wake.Signal
	watcher  watcher

	source   source // nil while the log is not open
	err      string
	start    *firstRead // nil until the log has been read
	parser   parser
	faults   faultSet
	schedule schedule
}

// Open reads all that is in the log now, and returns the first Report. If the log cannot be read, the Report says why.
// The caller must call Run, which releases what Open holds.
func Open(options Options) (*Follower, Report) {
	readable := wake.NewSignal()
	return open(options, readable, newWatcher(readable))
}

func open(options Options, readable wake.Signal, watcher watcher) (*Follower, Report) {
	f := &Follower{options: options, readable: readable, watcher: watcher, parser: parser{gpuIn: options.GPUInSlot}, faults: faultSet{}}
	for more := true; more; {
		more = f.read()
	}
	f.schedule = schedule{}
	return f, f.report()
}

// Run follows the log until ctx ends, and calls publish with each new Report.
func (f *Follower) Run(ctx context.Context, publish func(Report)) {
	defer f.watcher.close()
	defer f.closeSource()
	timer := time.NewTimer(recheckInterval)
	defer timer.Stop()
	for ctx.Err() == nil {
		more := f.read()
		now := time.Now()
		f.schedule.note(f.faults.expire(now), now)
		wait, pending := f.schedule.wait(now)
		if pending && wait <= 0 {
			f.schedule.reported(now)
			publish(f.report())
		}
		if more {
			continue
		}
		if !pending || wait <= 0 {
			wait = recheckInterval
		}
		timer.Reset(wait)
		select {
		case <-ctx.Done():
		case <-timer.C:
		case <-f.readable:
			if f.start == nil {
				time.Sleep(fillDelay)
			}
		}
	}
}

func (f *Follower) report() Report {
	status := &pb.KernelLog{Error: f.err}
	if f.start != nil {
		status.FirstNewSequence = f.start.firstNew
	}
	return Report{Faults: f.faults.list(), Status: status}
}

// read takes in some lines, and reports whether there may be more.
func (f *Follower) read() bool {
	more, err := f.readSource()
	message := ""
	if err != nil {
		f.closeSource()
		// The reason comes last, after a path that may be long.
		message = err.Error()
		message = strings.ToValidUTF8(message[max(0, len(message)-maxError):], "?")
	}
	if message != f.err {
		f.err = message
		f.schedule.note(changed, time.Now())
	}
	return more && err == nil
}

func (f *Follower) readSource() (more bool, err error) {
	if f.source == nil {
		if f.source, err = openSource(f.options, f.readable, f.watcher); err != nil {
			return false, err
		}
	}
	if f.start == nil {
		return false, f.readFirst()
	}
	now := time.Now()
	more, err = f.source.read(func(r record) { f.add(r, f.start.isOld(r), now, now) })
	if errors.Is(err, errReplaced) {
		f.closeSource()
		return true, nil
	}
	return more, err
}

// add takes in one record, which was written at the given time.
func (f *Follower) add(r record, old bool, written, now time.Time) {
	found := f.parser.parse(r)
	if found == nil {
		return
	}
	found.Sequence = new(r.sequence)
	if rankOf(found) == fatal {
		found.Logged = timestamppb.New(written)
	}
	// However old such a line is, it is reported for the full time. The planner may have seen this boot before the
	// line was written, and then it takes the fault for Fatal.
	if old && rankOf(found) == fatal {
		found.Severity, found.FatalIfNew, written = string(fault.Notice), true, now
	}
	if ends := written.Add(fault.Lasts); ends.After(now) || rankOf(found) == fatal {
		f.schedule.note(f.faults.add(found, ends), now)
	}
}

func (f *Follower) closeSource() {
	if f.source != nil {
		f.source.close()
		f.source = nil
	}
}
