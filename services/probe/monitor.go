// Package probe is the service that runs on each node. It rescans the hardware on a timer and after kernel events, and
// serves the latest inventory over gRPC.
package probe

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc/report"
)

const (
	// debounceDelay lets a burst of events, such as 64 virtual functions appearing, end before the scan.
	debounceDelay = 50 * time.Millisecond
	// minEventScanInterval is the least time between two scans that events cause. It limits the cost of a storm of
	// events, or of pod churn.
	minEventScanInterval = 500 * time.Millisecond
	// firstRetry is the wait after an incomplete scan. It doubles with each one, up to the scan interval.
	firstRetry = 100 * time.Millisecond
	// scanDeadline is when a scan counts as hung. A wedged driver can block a sysfs read for good.
	scanDeadline = time.Minute
)

// Monitor scans the machine and publishes each inventory to a Feed.
type Monitor struct {
	scan func() (*nodemusterv1.Inventory, error)
	feed *report.Feed

	logged map[readError]bool // the errors of the last scan
}

type readError struct{ subject, message string }

// NewMonitor makes the first scan, and fails if that does.
func NewMonitor(scan func() (*nodemusterv1.Inventory, error)) (*Monitor, error) {
	inventory, err := scan()
	if err != nil {
		return nil, err
	}
	m := &Monitor{scan: scan, feed: report.NewFeed(nil)}
	m.publish(inventory)
	return m, nil
}

// Feed returns the Feed that the inventories are published to.
func (m *Monitor) Feed() *report.Feed { return m.feed }

// Run scans after each burst of events, and at least every interval, until ctx ends.
func (m *Monitor) Run(ctx context.Context, interval time.Duration, events <-chan struct{}) {
	retry := firstRetry
	var lastScan time.Time
	for {
		wait := interval
		if inventory, _ := m.feed.Latest(); inventory.GetComplete() {
			retry = firstRetry
		} else {
			wait = min(retry, interval)
			retry = 2 * wait
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		case <-events:
			if !sleep(ctx, max(debounceDelay, minEventScanInterval-time.Since(lastScan))) {
				return
			}
			lastScan = time.Now()
		}
		select {
		case <-events: // The scan below covers this event too.
		default:
		}
		m.rescan()
	}
}

func (m *Monitor) rescan() {
	timeoutPublished := make(chan struct{})
	watchdog := time.AfterFunc(scanDeadline, func() {
		m.publish(unknown(fmt.Errorf("a scan has not ended after %v", scanDeadline)))
		close(timeoutPublished)
	})
	inventory, err := m.scan()
	if !watchdog.Stop() {
		<-timeoutPublished
	}
	if err != nil {
		inventory = unknown(err)
	}
	m.publish(inventory)
}

// unknown returns an incomplete inventory that holds only an error. It is published when a scan fails or hangs, so that
// the planner stops trusting the previous one.
func unknown(err error) *nodemusterv1.Inventory {
	return &nodemusterv1.Inventory{Unreadable: []*nodemusterv1.ReadError{{Subject: "sys", Error: strings.ToValidUTF8(err.Error(), "\uFFFD")}}}
}

// publish puts an inventory in the Feed. It logs each read error when it first appears, and not again while it lasts.
func (m *Monitor) publish(inventory *nodemusterv1.Inventory) {
	if !m.feed.Publish(inventory) {
		return
	}
	slog.Info("new inventory", "devices", len(inventory.GetDevices()), "complete", inventory.GetComplete())
	current := map[readError]bool{}
	for _, unreadable := range inventory.GetUnreadable() {
		key := readError{unreadable.GetSubject(), unreadable.GetError()}
		if current[key] = true; !m.logged[key] {
			slog.Warn("cannot read hardware", "subject", key.subject, "error", key.message)
		}
	}
	m.logged = current
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
