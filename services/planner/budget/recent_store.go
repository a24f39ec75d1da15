package budget

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// RecentAnnotation is the annotation on the planners' Lease that counts the recent removals and the closed Nodes that were
// recently deleted. Without it, each new leader would allow as many again.
const RecentAnnotation = "nodemuster.io/recent"

// storedCounts is the JSON form of one Key's expiringCounts.
type storedCounts struct {
	Class Class          `json:"class"`
	Rule  string         `json:"rule"`
	Until expiringCounts `json:"until"`
}

// recentStore keeps RecentAnnotation current.
type recentStore struct {
	lease  Lease
	budget *Budget
	// saved is the Budget's sentCount as of the last write.
	saved atomic.Uint64

	// writing allows one write at a time, and guards text, which is what the annotation is known to hold. It is nil if
	// that is not known.
	writing *semaphore.Weighted
	text    *string
}

// openRecentStore returns a store, and gives the budget what earlier leaders counted. An annotation that cannot be parsed
// is ignored.
func openRecentStore(lease Lease, budget *Budget) *recentStore {
	texts, inherited := lease.Inherited(RecentAnnotation), map[Key]expiringCounts{}
	for _, text := range texts {
		var stored []storedCounts
		if json.Unmarshal([]byte(text), &stored) != nil {
			continue
		}
		for _, counts := range stored {
			if key := (Key{counts.Class, counts.Rule}); counts.Until.total() > inherited[key].total() {
				inherited[key] = counts.Until
			}
		}
	}
	budget.inheritRecent(inherited)
	s := &recentStore{lease: lease, budget: budget, writing: semaphore.NewWeighted(1)}
	if len(texts) == 0 {
		s.text = new("")
	}
	return s
}

// save returns once the Lease counts every removal that has been taken from the queue. It makes no request if the Lease
// counts them already, so concurrent batches share a write.
func (s *recentStore) save(ctx context.Context) error {
	s.budget.mu.Lock()
	needed := s.budget.sentCount
	s.budget.mu.Unlock()
	if s.saved.Load() >= needed {
		return nil
	}
	return s.writeIf(ctx, func() bool { return s.saved.Load() < needed })
}

// refresh brings the annotation up to date. If it fails, the next call tries again.
func (s *recentStore) refresh(ctx context.Context) { _ = s.writeIf(ctx, func() bool { return true }) }

func (s *recentStore) writeIf(ctx context.Context, needed func() bool) error {
	if err := s.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.writing.Release(1)
	if !needed() {
		return nil
	}
	recent, sentCount := s.budget.recent()
	if text := encodeRecent(recent); s.text == nil || *s.text != text {
		s.text = nil
		if err := s.lease.Annotate(ctx, RecentAnnotation, text); err != nil {
			return fmt.Errorf("noting removals in the Lease: %w", err)
		}
		s.text = &text
	}
	s.saved.Store(sentCount)
	return nil
}

func encodeRecent(recent map[Key]expiringCounts) string {
	if len(recent) == 0 {
		return ""
	}
	var stored []storedCounts
	for key, counts := range recent {
		stored = append(stored, storedCounts{key.Class, key.Rule, counts})
	}
	slices.SortFunc(stored, func(a, b storedCounts) int { return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Rule, b.Rule)) })
	text, _ := json.Marshal(stored) // Strings and numbers always encode.
	return string(text)
}
