// Package jobs runs reads that may block in the kernel, so that one which never returns holds up no other.
package jobs

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Timeout is how long a job may run before it is abandoned.
	Timeout = 500 * time.Millisecond
	// tick is how often running jobs are looked at. Their age is counted in ticks and not by the clock, so that a
	// process which was paused or throttled does not abandon a healthy job when it resumes.
	tick = 10 * time.Millisecond

	// A blocked job holds a thread. These limits bound the threads, and leave room for other kinds and other groups.
	maxPerKind  = 32
	maxPerGroup = 4
)

// Key identifies a job from one run to the next.
type Key struct {
	// Kind is the sort of read, and Subject what is read.
	Kind, Subject string
	// Group is shared by subjects that are likely to block together, such as the functions of one adapter.
	Group string
}

// Job is one piece of work. It may outlive its run, so it must share no memory that the caller goes on to use.
type Job struct {
	Key
	Do func()

	ticks                    int
	started, done, abandoned bool
	returned                 atomic.Bool
}

// Started reports whether the job was run and not left out.
func (j *Job) Started() bool { return j.started }

// Done reports whether the job ran to its end in time.
func (j *Job) Done() bool { return j.done }

// Returned reports whether the job has run to its end, in time or not. Only then may the caller use what it wrote.
func (j *Job) Returned() bool { return j.returned.Load() }

// Runner runs lists of jobs, one list at a time. The zero value is ready to use.
type Runner struct {
	mu      sync.Mutex
	running []*Job // including those that earlier runs abandoned
	queue   []*Job
	workers int // not counting those whose job was abandoned
	idle    chan struct{}
}

// Run returns once each job is done, abandoned or left out. A job is left out while an earlier one with its key has not
// returned, or while too many like it have not. Jobs run in order on one goroutine, and more are added only when it stalls.
func (r *Runner) Run(jobs []*Job) {
	if len(jobs) == 0 {
		return
	}
	idle := make(chan struct{})
	r.mu.Lock()
	r.queue, r.idle = slices.Clone(jobs), idle
	r.addWorker()
	r.mu.Unlock()

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-idle:
			return
		case <-ticker.C:
			r.replaceStalledWorkers()
		}
	}
}

// replaceStalledWorkers adds a worker for each job that has run for a whole tick, and abandons those that are too old.
func (r *Runner) replaceStalledWorkers() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, job := range r.running {
		if job.abandoned {
			continue
		}
		if job.ticks++; job.ticks > 1 {
			r.addWorker()
		}
		if job.ticks > int(Timeout/tick) {
			job.abandoned = true
			r.workers--
		}
	}
}

func (r *Runner) addWorker() {
	r.workers++
	go r.work()
}

func (r *Runner) work() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for job := r.next(); job != nil; job = r.next() {
		r.running, job.started = append(r.running, job), true
		r.mu.Unlock()
		job.Do()
		r.mu.Lock()
		r.running = slices.DeleteFunc(r.running, func(other *Job) bool { return other == job })
		job.returned.Store(true)
		if job.abandoned {
			return
		}
		job.done = true
	}
	if r.workers--; r.workers == 0 {
		r.queue = nil
		close(r.idle)
	}
}

// next takes the first job that may start from the queue, or returns nil.
func (r *Runner) next() *Job {
	i := slices.IndexFunc(r.queue, r.mayStart)
	if i < 0 {
		return nil
	}
	job := r.queue[i]
	copy(r.queue[1:], r.queue[:i])
	r.queue = r.queue[1:]
	return job
}

func (r *Runner) mayStart(job *Job) bool {
	ofKind, ofGroup := 0, 0
	for _, other := range r.running {
		if other.Key == job.Key {
			return false
		}
		if other.Kind == job.Kind {
			ofKind++
			if other.Group == job.Group {
				ofGroup++
			}
		}
	}
	return ofKind < maxPerKind && ofGroup < maxPerGroup
}
