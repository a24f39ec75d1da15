package kernellog

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

func TestFatalFaultIsReportedAtOnceAndFollowsItsLatestFatalLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).startWith("")
		r.write(line(1, 0, xid(1, 145, "A Nonfatal")))
		r.write(line(2, 0, xid(1, 145, "B Fatal")))
		assert.Equal(t, []string{"Fatal Xid 145@0000:01:00.0 #2"}, r.faults())

		r.write(line(3, 0, xid(1, 145, "C Fatal")) + line(4, 0, xid(1, 145, "D Nonfatal")))
		pass(199 * time.Millisecond)
		assert.Equal(t, 2, r.count())
		pass(time.Millisecond)
		assert.Equal(t, []string{"Fatal Xid 145@0000:01:00.0 #3"}, r.faults())
		assert.Equal(t, "B Fatal", r.latest().Faults[0].GetMessage())
		assert.Nil(t, r.latest().Faults[0].GetUntil())

		r.write(line(5, 0, xid(1, 145, "E Nonfatal")))
		pass(2 * fault.Lasts)
		assert.Equal(t, 3, r.count(), "it neither ends nor follows a line that is not fatal")
	})
}

func TestNoticeLastsFromItsLatestLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).startWith("")
		r.write(line(1, 0, xid(1, 13, "first")))
		pass(30 * time.Minute)
		r.write(line(2, 0, xid(1, 13, "second")))
		pass(fault.Lasts - time.Second)
		assert.Equal(t, []string{"Notice Xid 13@0000:01:00.0 #1"}, r.faults())
		assert.Nil(t, r.latest().Faults[0].GetUntil())
		assert.Equal(t, 2, r.count())
		pass(5 * time.Second)
		assert.Empty(t, r.faults())
	})
}

func TestOldLines(t *testing.T) {
	const now = 5 * time.Hour
	log := line(10, time.Hour, xid(1, 79, "first")) + line(11, time.Hour, xid(2, 13, "ended hours ago")) +
		line(12, now-50*time.Minute, xid(3, 13, "ends in ten minutes")) + line(13, now-11*time.Minute, xid(1, 79, "latest")) +
		line(14, now-11*time.Minute, "eth0: up") + line(15, now-9*time.Minute, xid(4, 48, "recent")) + line(16, now, "eth0: down")
	for name, hasUptime := range map[string]bool{"by proc/uptime": true, "by the newest line": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				if hasUptime {
					r.setUptime(now)
				}
				r.startWith(log)
				assert.Equal(t, 1, r.count())
				assert.Equal(t, []string{"Fatal Xid 48@0000:04:00.0 #15", "Notice Xid 79@0000:01:00.0 #13 fatalIfNew", "Notice Xid 13@0000:03:00.0 #12"}, r.faults())

				pass(11 * time.Minute)
				r.write(line(17, 0, xid(1, 79, "a later line is new, whatever its time")))
				assert.Equal(t, []string{"Fatal Xid 79@0000:01:00.0 #17", "Fatal Xid 48@0000:04:00.0 #15"}, r.faults())
				for _, report := range r.reports {
					assert.EqualValues(t, 15, report.Status.GetFirstNewSequence())
				}
			})
		})
	}
}

func TestFirstNewSequence(t *testing.T) {
	for log, want := range map[string]uint64{
		"": 0,
		line(7, time.Hour, "new") + line(8, time.Hour, "new"): 7,
		line(7, 0, "old") + line(8, 0, "old"):                 9,
		line(7, 0, "old") + "14,8,0,-;old, from a process\n":  9,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			r.setUptime(time.Hour)
			r.startWith(log).write(line(20, time.Hour, xid(1, 79, "later")))
			assert.Equal(t, want, r.reports[0].Status.GetFirstNewSequence(), log)
			assert.Equal(t, want, r.reports[1].Status.GetFirstNewSequence(), log)
		})
	}
}
