package jobs

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func many(n int, kind string, group func(int) string, do func()) (jobs []*Job) {
	for i := range n {
		jobs = append(jobs, &Job{Key: Key{Kind: kind, Subject: fmt.Sprint(i), Group: group(i)}, Do: do})
	}
	return jobs
}

func ownGroup(i int) string { return fmt.Sprint(i) }

func oneGroup(int) string { return "adapter" }

func countDone(jobs []*Job) (n int) {
	for _, job := range jobs {
		if job.Done() {
			n++
		}
	}
	return n
}

func TestBlockedJobIsAbandonedAndNotIssuedAgainUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runner Runner
		var issued atomic.Int32
		release := make(chan struct{})
		run := func() (blockedDone bool, took time.Duration) {
			blocked, others := many(1, "rdma", oneGroup, func() { issued.Add(1); <-release }), many(100, "rdma", ownGroup, func() {})
			start := time.Now()
			runner.Run(append(blocked, others...))
			assert.Equal(t, 100, countDone(others))
			return blocked[0].Done(), time.Since(start)
		}

		done, took := run()
		assert.False(t, done)
		assert.Equal(t, Timeout+tick, took)

		done, took = run()
		assert.False(t, done)
		assert.Zero(t, took)
		assert.EqualValues(t, 1, issued.Load())

		close(release)
		synctest.Wait()
		done, _ = run()
		assert.True(t, done)
	})
}

func TestBlockedJobsAreBoundedAndLeaveRoomForOthers(t *testing.T) {
	for name, test := range map[string]struct {
		group     func(int) string
		otherKind string
		want      int
	}{
		"every function of one adapter": {oneGroup, "rdma", maxPerGroup},
		"every read of one kind":        {ownGroup, "health", maxPerKind},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var runner Runner
				var issued atomic.Int32
				release := make(chan struct{})
				defer close(release)
				start := time.Now()
				for range 3 {
					others := many(10, test.otherKind, ownGroup, func() {})
					runner.Run(append(many(1000, "rdma", test.group, func() { issued.Add(1); <-release }), others...))
					assert.Equal(t, 10, countDone(others))
				}
				assert.EqualValues(t, test.want, issued.Load())
				assert.Less(t, time.Since(start), Timeout+20*tick, "their waits overlap")
			})
		})
	}
}

func TestSlowJobsWaitForTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobs := many(200, "rdma", oneGroup, func() { time.Sleep(Timeout / 2) })
		new(Runner).Run(jobs)
		assert.Equal(t, 200, countDone(jobs))
	})
}
