package scan

import (
	"cmp"
	"fmt"

	"github.com/nodemuster/nodemuster/internal/hardware/jobs"
)

var errNoAnswer = fmt.Errorf("no answer within %v", jobs.Timeout)

// batch is a list of reads that may block. Those are the ones that reach a driver or take one of the kernel's locks:
//
//   - config waits while the device is being reset, and for a second when its virtual functions are removed.
//   - An interface's speed and phys_port_name, and most netlink requests, wait for the lock on all network configuration.
//   - An RDMA port's state, rate and counters are commands to the adapter's firmware.
//
// Ids, numa_node, symbolic links and listings come from the kernel's memory, so they are read directly.
type batch []*jobs.Job

// result is what one read in a batch found.
type result[T any] struct {
	job   jobs.Job
	value T
	errs  scanErrors
}

// submit adds a read of a function to a batch. The read gets a folder that records errors in its own result, because it
// may still be running when the scan has moved on.
func submit[T any](b *batch, what string, f function, read func(folder) T) *result[T] {
	r, dir := &result[T]{}, f.dir
	dir.errs = &r.errs
	r.job = jobs.Job{
		Key: jobs.Key{Kind: what, Subject: f.address, Group: cmp.Or(f.physfn, f.address)},
		Do:  func() { r.value = read(dir) },
	}
	*b = append(*b, &r.job)
	return r
}

// collect returns what was read, and records the read's errors in dir. The value is zero if the read did not return.
// whole is false then, and also if the read met an error that leaves its value in doubt.
func (r *result[T]) collect(dir folder) (value T, whole bool) {
	if !r.job.Done() {
		dir.recordError(r.job.Kind, errNoAnswer)
		return value, false
	}
	dir.errs.add(r.errs.unreadable...)
	return r.value, !r.errs.incomplete
}
