package budget

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Annotation is where the planners' Lease lists the reservations whose patches are unanswered.
// They are kept there because a Node cannot show a patch that has yet to be applied.
const Annotation = "nodemuster.io/closings"

// Reservation is one node's slot.
type Reservation struct {
	Key

	Node string
}

// storedReservation leaves out the class Closing, which is the only one that release 0.2.0 knows.
type storedReservation struct {
	Class Class  `json:"class,omitempty"`
	Rule  string `json:"rule"`
	Node  string `json:"node"`
}

// Lease is the leader's Lease, as a place to store text.
type Lease interface {
	// Inherited returns the values that earlier leaders left under an annotation.
	Inherited(annotation string) []string
	// Annotate sets an annotation, or removes it for an empty value. It fails once another replica has the Lease.
	Annotate(ctx context.Context, annotation, value string) error
}

// store keeps the annotation ahead of the patches that are sent.
type store struct {
	lease      Lease
	unanswered func() sets.Set[Reservation]
	// writing admits one write at a time.
	writing *semaphore.Weighted

	mu sync.Mutex
	// listed are the reservations that the annotation surely lists, and untidy is set when it may list others too.
	listed   sets.Set[Reservation]
	hasStale bool
}

// openStore also returns what the earlier leaders left. An annotation that is damaged lists nothing.
func openStore(lease Lease, unanswered func() sets.Set[Reservation]) (*store, []Reservation) {
	texts, inherited := lease.Inherited(Annotation), sets.New[Reservation]()
	for _, text := range texts {
		var stored []storedReservation
		if json.Unmarshal([]byte(text), &stored) == nil {
			for _, r := range stored {
				inherited.Insert(Reservation{Key{cmp.Or(r.Class, Closing), r.Rule}, r.Node})
			}
		}
	}
	return &store{lease: lease, unanswered: unanswered, writing: semaphore.NewWeighted(1), hasStale: len(texts) > 0}, inherited.UnsortedList()
}

// save returns once the Lease lists every reservation that is unanswered now, so that the
// next leader will count them whatever becomes of this one. It makes no request if it does already.
func (s *store) save(ctx context.Context) error {
	_, needed, _ := s.compare()
	if len(needed) == 0 {
		return nil
	}
	// Writing for reservations that came later would make every batch wait for a write of its own.
	return s.writeIf(ctx, func(unlisted sets.Set[Reservation], _ bool) bool { return len(unlisted.Intersection(needed)) > 0 })
}

// prune drops the reservations that have been answered. If it fails, the next call tries again.
func (s *store) prune(ctx context.Context) {
	_ = s.writeIf(ctx, func(_ sets.Set[Reservation], hasStale bool) bool { return hasStale })
}

// compare stops counting a reservation as listed as soon as it is answered. That is before the
// write that drops it, so one that becomes unanswered again meanwhile is never taken to be listed still.
func (s *store) compare() (unanswered, unlisted sets.Set[Reservation], hasStale bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unanswered = s.unanswered()
	kept := s.listed.Intersection(unanswered)
	s.listed, s.hasStale = kept, s.hasStale || len(kept) < len(s.listed)
	return unanswered, unanswered.Difference(kept), s.hasStale
}

func (s *store) writeIf(ctx context.Context, needed func(unlisted sets.Set[Reservation], hasStale bool) bool) error {
	if err := s.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.writing.Release(1)
	unanswered, unlisted, hasStale := s.compare()
	if !needed(unlisted, hasStale) {
		return nil
	}
	err := s.lease.Annotate(ctx, Annotation, encode(unanswered))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasStale = err != nil; err != nil {
		return fmt.Errorf("noting closings in the Lease: %w", err)
	}
	s.listed = unanswered
	return nil
}

func encode(reservations sets.Set[Reservation]) string {
	if len(reservations) == 0 {
		return ""
	}
	var stored []storedReservation
	for r := range reservations {
		if r.Class == Closing {
			r.Class = ""
		}
		stored = append(stored, storedReservation{r.Class, r.Rule, r.Node})
	}
	text, _ := json.Marshal(stored) // Strings always encode.
	return string(text)
}
