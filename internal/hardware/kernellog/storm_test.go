package kernellog

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// storm writes 10,000 lines a second, numbered from first.
func (r *rig) storm(duration time.Duration, first int, text func(sequence int) string) {
	const batch = 20
	for next := first; duration > 0; duration -= 2 * time.Millisecond {
		var lines strings.Builder
		for end := next + batch; next < end; next++ {
			lines.WriteString(line(next, 0, text(next)))
		}
		r.write(lines.String())
		pass(2 * time.Millisecond)
	}
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestStormOfOneFatalFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).startWith("")
		r.storm(11*time.Second, 1, func(int) string { return xid(1, 79, "again") })
		assert.Equal(t, 1+2, r.count(), "at once, and after ten seconds")
		assert.Greater(t, r.latest().Faults[0].GetSequence(), uint64(100_000))
		pass(200 * time.Millisecond)
		assert.Equal(t, []string{"Fatal Xid 79@0000:01:00.0 #110000"}, r.faults())
	})
}

func TestStormsOfDistinctFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t).startWith(line(0, 0, xid(1, 48, "before the storms")))
		before := liveHeap()

		r.storm(5*time.Second, 1, func(i int) string { return xid(2, 1000+i, "a Notice") })
		assert.Equal(t, 1+1, r.count())
		assert.Len(t, r.faults(), MaxFaults)

		r.write(line(60_000, 0, xid(3, 79, "when there is no room")))
		assert.Equal(t, []string{"Fatal Xid 48@0000:01:00.0 #0", "Fatal Xid 79@0000:03:00.0 #60000"}, r.faults()[:2])
		pass(time.Second)

		r.storm(5*time.Second, 70_000, func(i int) string { return fmt.Sprintf("NVRM: Xid (PCI:%x:00:00): 79, Fatal", i) })
		pass(time.Minute)
		assert.Equal(t, 3+2, r.count(), "the first at once, and the rest together")
		assert.Len(t, r.faults(), MaxFaults)
		assert.Equal(t, []string{"Fatal Xid 48@0000:01:00.0 #0", "Fatal Xid 79@0000:03:00.0 #60000"}, r.faults()[:2])
		assert.NotContains(t, strings.Join(r.faults(), ""), "Notice")

		assert.Less(t, liveHeap()-before, 256<<10, "after 100,000 lines")
	})
}
