package model

import (
	"flag"
	"log/slog"
	"os"
	"runtime/debug"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	slog.SetDefault(slog.New(slog.DiscardHandler))
	klog.SetLogger(logr.Discard())
	// One of these sleeps under a global lock, by a real time that the fake clock is decades behind.
	utilruntime.ErrorHandlers = nil //nolint:reassign // See above.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		must(name, flag.Set(name, value))
	}
	os.Exit(m.Run())
}

func TestGuaranteesHoldThroughRandomHistories(t *testing.T) {
	t.Parallel()
	check(t, drawHistory, play)
}

func TestNoMistakeReachesTheWholeFleet(t *testing.T) {
	t.Parallel()
	check(t, drawFleetHistory, playFleet)
}

// These histories are dense with faults, so a third as many will do.
func TestEachDeviceIsJudgedOnItsOwn(t *testing.T) {
	playFewer(t, 3)
	check(t, drawHealthHistory, play)
}

// Each of these histories waits for two sweeps, so there are a tenth as many.
func TestNoENIIsLeakedOrAttachedTwice(t *testing.T) {
	playFewer(t, 10)
	check(t, drawCloudHistory, play)
}

// playFewer divides the number of histories. That is a global flag, so the test must not be parallel.
func playFewer(t *testing.T, divisor int) {
	checks := flag.Lookup("rapid.checks").Value
	all := checks.String()
	t.Cleanup(func() { require.NoError(t, checks.Set(all)) })
	require.NoError(t, checks.Set(strconv.Itoa((must(strconv.Atoi(all))+divisor-1)/divisor)))
}

func check(t *testing.T, drawHistory func(*rapid.T) []step, play func(*testing.T, []step) string) {
	// A failure may not come back when rapid replays it, so the shortest is kept here.
	var shortest string
	played := 0
	defer func() { t.Logf("%d histories were played\n%s", played, shortest) }()
	rapid.Check(t, func(draw *rapid.T) {
		history := drawHistory(draw)
		if shortest == "" {
			played++
		}
		if violation := play(t, history); violation != "" {
			if shortest == "" || len(violation) < len(shortest) {
				shortest = violation
			}
			draw.Fatal("a guarantee was broken")
		}
	})
}

func play(t *testing.T, history []step) string { return playOn(t, nodeNames, history) }

func playFleet(t *testing.T, history []step) string {
	begin := stepf(func(w *world) { w.fleet = newFleet(w) }, "guarantee 11 is judged")
	return playOn(t, fleetNames, append([]step{begin}, history...))
}

// playOn returns the first violation. The bubble also fails if a goroutine outlives its program.
func playOn(t *testing.T, names []string, history []step) (violation string) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, names)
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, next := range history {
			if w.violation == "" {
				w.logf("%s", next.text)
				next.do(w)
				w.sleep(0)
			}
		}
		if w.cloud != nil {
			w.cloud.finish()
		} else {
			w.finish()
		}
		violation = w.violation
		for _, r := range w.replicas {
			w.crash(r)
		}
		w.sleep(time.Minute)
	})
	return violation
}
