// Package probe is the service that runs on each node. It rescans the hardware on a timer and after kernel events, adds
// the faults in the kernel's log, and serves the latest inventory over gRPC.
package probe

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/kernellog"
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

	// The mutex guards the rest. It is never held during a scan, so that a hung one holds up no fault from the log.
	mutex     sync.Mutex
	scanned   *nodemusterv1.Inventory
	kernelLog *kernellog.Report // nil unless the log is followed
	gpus      map[string]string // addresses, by slot
}

// NewMonitor makes the first scan, and fails if that does.
func NewMonitor(scan func() (*nodemusterv1.Inventory, error)) (*Monitor, error) {
	inventory, err := scan()
	if err != nil {
		return nil, err
	}
	m := &Monitor{scan: scan, feed: report.NewFeed[*nodemusterv1.Inventory](nil), gpus: map[string]string{}}
	m.setScanned(inventory)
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
		m.setScanned(m.unknown(fmt.Errorf("a scan has not ended after %v", scanDeadline)))
		close(timeoutPublished)
	})
	inventory, err := m.scan()
	if !watchdog.Stop() {
		<-timeoutPublished
	}
	if err != nil {
		inventory = m.unknown(err)
	}
	m.setScanned(inventory)
}

// unknown returns an incomplete inventory that has an error in place of devices. It is published when a scan fails or
// hangs, so that the planner stops trusting the previous one. It keeps the boot, to which the log's faults belong.
func (m *Monitor) unknown(err error) *nodemusterv1.Inventory {
	last, _ := m.feed.Latest()
	return &nodemusterv1.Inventory{
		BootId: last.GetBootId(), BootTime: last.GetBootTime(),
		Unreadable:        []*nodemusterv1.ReadError{{Subject: "sys", Error: strings.ToValidUTF8(err.Error(), "\uFFFD")}},
		FeatureFilesError: "the scan failed",
	}
}

func (m *Monitor) setScanned(inventory *nodemusterv1.Inventory) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if isUnchanged(m.scanned, inventory) {
		return
	}
	m.scanned = inventory
	m.rememberGPUs(inventory.GetDevices())
	m.publish()
}

// publish puts the latest scan and the log's faults in the Feed, and logs what changed. The caller holds the mutex.
func (m *Monitor) publish() {
	before, _ := m.feed.Latest()
	if after := withKernelLog(m.scanned, m.kernelLog); m.feed.Publish(after) {
		logChanges(before, after)
	}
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
