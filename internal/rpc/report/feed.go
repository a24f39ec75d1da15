// Package report is the client that sends a node's reports to the planners. The probe, the provisioner and
// `muster simulate` share it.
package report

import (
	"sync"

	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// FeedOf holds the newest report for any number of readers. A slow reader skips versions and never blocks the writer.
// A report must not be modified once it is in a feed.
type FeedOf[M proto.Message] struct {
	mutex   sync.Mutex
	report  M
	changed chan struct{}
}

// Feed is a feed of inventories.
type Feed = FeedOf[*nodemusterv1.Inventory]

// NewFeed returns a feed that holds the given report.
func NewFeed[M proto.Message](report M) *FeedOf[M] {
	return &FeedOf[M]{report: report, changed: make(chan struct{})}
}

// Latest returns the report, and a channel that closes when there is a newer one.
func (f *FeedOf[M]) Latest() (M, <-chan struct{}) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.report, f.changed
}

// Publish replaces the report if it differs, and says whether it did.
func (f *FeedOf[M]) Publish(report M) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if proto.Equal(f.report, report) {
		return false
	}
	close(f.changed)
	f.report, f.changed = report, make(chan struct{})
	return true
}
