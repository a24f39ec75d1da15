package counters

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

var (
	start = time.Unix(1_800_000_000, 500_000_000)
	port  = Group{Address: "0000:1a:00.0", Name: "ports"}
)

const noNumber = -1

func reading(counter string, value int) []Reading {
	r := Reading{Counter: counter, ID: counter, ZeroOnFailure: counter == "*_ecc_uncorrected"}
	if value != noNumber {
		r.Value = new(uint64(value))
	}
	return []Reading{r}
}

func TestThresholds(t *testing.T) {
	for name, test := range map[string]struct {
		counter string
		every   time.Duration
		values  []int
		want    fault.Code
	}{
		"four flaps between two readings":      {"link_downed", time.Second, []int{7, 11}, fault.LinkFlapping},
		"four flaps in eight minutes":          {"link_downed", 2 * time.Minute, []int{0, 1, 2, 3, 4}, fault.LinkFlapping},
		"three flaps":                          {"link_downed", time.Second, []int{0, 1, 2, 3}, ""},
		"a flap every four minutes":            {"link_downed", 4 * time.Minute, []int{0, 1, 2, 3, 4, 5, 6}, ""},
		"flaps from before the first reading":  {"link_downed", time.Second, []int{200, 200}, ""},
		"a counter that has saturated":         {"link_downed", time.Second, []int{254, 255, 255}, ""},
		"a counter that wraps":                 {"symbol_error", time.Second, []int{65530, 500}, ""},
		"a counter that is cleared":            {"local_link_integrity_errors", time.Second, []int{9, 0, 0}, ""},
		"an error after it was cleared":        {"local_link_integrity_errors", time.Second, []int{9, 0, 1}, fault.RdmaErrors},
		"a counter that gives no number":       {"symbol_error", time.Second, []int{noNumber, 900, noNumber, 900}, ""},
		"an error while it gave none":          {"ras/*_err_count", time.Minute, []int{0, noNumber, 1}, fault.MemoryErrors},
		"a failed read that shows as zero":     {"*_ecc_uncorrected", time.Minute, []int{2, 0, 2}, ""},
		"an error after a real zero":           {"*_ecc_uncorrected", time.Minute, []int{1, 0, 0, 1}, fault.MemoryErrors},
		"few errors between distant readings":  {"port_rcv_errors", 10 * time.Minute, []int{0, 3000}, ""},
		"many errors between distant readings": {"port_rcv_errors", 10 * time.Minute, []int{0, 7000}, fault.RdmaErrors},
	} {
		t.Run(name, func(t *testing.T) {
			var tracker Tracker
			now := start
			for _, value := range test.values {
				now = now.Add(test.every)
				tracker.Observe(port, reading(test.counter, value), now)
			}
			var got fault.Code
			for _, f := range tracker.Faults(now) {
				got += fault.Code(f.GetCode())
			}
			assert.Equal(t, test.want, got)
		})
	}
}

func TestFaultEndsAnHourAfterTheLastRiseThatMetTheThreshold(t *testing.T) {
	var tracker Tracker
	for minute, value := range []int{0, 1000, 2000, 2001, 2002} {
		tracker.Observe(port, reading("port_rcv_errors", value), start.Add(time.Duration(minute)*time.Minute))
	}
	tracker.Forget(func(string) bool { return true })
	assert.Empty(t, tracker.groups)

	until := start.Add(2*time.Minute + fault.Lasts).Truncate(time.Second)
	faults := tracker.Faults(until.Add(-time.Millisecond))
	require.Len(t, faults, 1)
	assert.Equal(t, until.UTC(), faults[0].GetUntil().AsTime())
	assert.Empty(t, tracker.Faults(until))
}

func TestHistoryIsBounded(t *testing.T) {
	var tracker Tracker
	for i := range 20_000 {
		tracker.Observe(port, reading("symbol_error", i), start.Add(time.Duration(i)*time.Second/2))
	}
	assert.LessOrEqual(t, len(tracker.groups[port]["symbol_error"].rises), 2*resolution+1)

	tracker.Observe(port, reading("link_downed", 0), start)
	assert.Len(t, tracker.groups[port], 1)
}
