package probe_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/services/probe"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// captureLog returns a function that counts a text in what has been logged.
func captureLog(t *testing.T) func(text string) int {
	var log bytes.Buffer
	before := slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	t.Cleanup(func() { slog.SetDefault(before) })
	return func(text string) int { return strings.Count(log.String(), text) }
}

// pass lets fake time go by, and everything that it sets off finish.
func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func boot(id string) *nodemusterv1.Inventory {
	return &nodemusterv1.Inventory{Complete: true, BootId: id}
}

// machine is a running Monitor over a scan that the test controls.
type machine struct {
	events chan struct{}
	feed   *report.Feed

	mutex sync.Mutex
	scans atomic.Int32
	scan  func() (*nodemusterv1.Inventory, error)
}

func startMachine(t *testing.T) *machine {
	m := &machine{events: make(chan struct{}, 1)}
	m.becomes(boot("first"), nil)
	monitor, err := probe.NewMonitor(func() (*nodemusterv1.Inventory, error) {
		m.mutex.Lock()
		m.scans.Add(1)
		scan := m.scan
		m.mutex.Unlock()
		return scan()
	})
	require.NoError(t, err)
	m.feed = monitor.Feed()
	m.scans.Store(0)
	go monitor.Run(t.Context(), 10*time.Second, m.events)
	return m
}

func (m *machine) scansWith(scan func() (*nodemusterv1.Inventory, error)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.scan = scan
}

func (m *machine) becomes(inventory *nodemusterv1.Inventory, err error) {
	m.scansWith(func() (*nodemusterv1.Inventory, error) { return inventory, err })
}

func (m *machine) latest() *nodemusterv1.Inventory {
	inventory, _ := m.feed.Latest()
	return inventory
}

func (m *machine) announce(times int, every time.Duration) {
	for range times {
		select {
		case m.events <- struct{}{}:
		default:
		}
		pass(every)
	}
}

func TestUnchangedScansPublishNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startMachine(t)
		_, changed := m.feed.Latest()
		m.becomes(boot("first"), nil)
		pass(time.Minute)
		assert.EqualValues(t, 6, m.scans.Load())
		_, same := m.feed.Latest()
		assert.Equal(t, changed, same)
	})
}

func TestEventsAreCoalesced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startMachine(t)
		m.becomes(boot("second"), nil)
		m.announce(40, time.Millisecond)
		pass(20 * time.Millisecond)
		assert.Equal(t, "second", m.latest().GetBootId())
		pass(time.Second)
		assert.EqualValues(t, 1, m.scans.Load(), "one for a burst")

		m.announce(1000, 10*time.Millisecond)
		assert.EqualValues(t, 1+20, m.scans.Load(), "two a second in a storm")
	})
}

func TestIncompleteScanIsRetriedSoonAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logged := captureLog(t)
		m := startMachine(t)
		broken := []*nodemusterv1.ReadError{{Subject: "0000:19:00.0", Error: "input/output error"}}
		m.becomes(&nodemusterv1.Inventory{Unreadable: broken}, nil)
		pass(10*time.Second + 100*time.Millisecond)
		assert.EqualValues(t, 2, m.scans.Load())

		m.becomes(&nodemusterv1.Inventory{Unreadable: broken, BootId: "changed besides"}, nil)
		pass(time.Minute)
		before := m.scans.Load()
		pass(time.Minute)
		assert.Equal(t, before+6, m.scans.Load(), "a lasting fault costs no more than a healthy machine")
		assert.Equal(t, 1, logged("input/output error"))
	})
}

func TestFailingScansWithdrawTheInventory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startMachine(t)
		m.becomes(nil, errors.New("sys has gone"))
		pass(10 * time.Second)
		assert.False(t, m.latest().GetComplete())
		assert.Equal(t, "sys has gone", m.latest().GetUnreadable()[0].GetError())

		m.becomes(boot("back"), nil)
		pass(time.Second)
		assert.Equal(t, "back", m.latest().GetBootId())
	})
}

func TestHungScanWithdrawsTheInventory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startMachine(t)
		release := make(chan struct{})
		m.scansWith(func() (*nodemusterv1.Inventory, error) { <-release; return boot("late"), nil })
		pass(10*time.Second + time.Minute)
		assert.False(t, m.latest().GetComplete())

		close(release)
		synctest.Wait()
		assert.Equal(t, "late", m.latest().GetBootId())
	})
}
