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

// Annotation is the annotation on the planners' Lease that lists the slots whose patches have been sent and not
// answered. The next leader cannot learn of those from the Nodes, because the patches may not have been applied yet.
const Annotation = "nodemuster.io/closings"

// Reservation is one slot that a node has reserved.
type Reservation struct {
	Key

	Node string
}

// storedReservation is the JSON form of a Reservation. The class Closing is stored as no class, which is the form that
// release 0.2.0 reads and writes.
type storedReservation struct {
	Class Class  `json:"class,omitempty"`
	Rule  string `json:"rule"`
	Node  string `json:"node"`
}

// Lease gives access to the annotations of the leader's Lease.
type Lease interface {
	// Inherited returns the values that earlier leaders left under an annotation.
	Inherited(annotation string) []string
	// Annotate sets an annotation, or removes it for an empty value. It fails once another replica has the Lease.
	Annotate(ctx context.Context, annotation, value string) error
	// IsNew reports whether this leader created the Lease, and found no other install's.
	IsNew() bool
}

// store writes reservations to the Lease, so that each is listed there before its patch is sent.
type store struct {
	lease      Lease
	unanswered func() (all, listedFirst sets.Set[Reservation])
	// writing allows one write to the Lease at a time.
	writing *semaphore.Weighted

	mu sync.Mutex
	// listed has the reservations that the annotation is known to list. hasStale is set when it may list others too.
	listed   sets.Set[Reservation]
	hasStale bool
}

// openStore returns a store, and the reservations that earlier leaders left. An annotation that cannot be parsed is
// ignored.
func openStore(lease Lease, unanswered func() (all, listedFirst sets.Set[Reservation])) (*store, []Reservation) {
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

// save returns once the Lease lists every reservation whose patch is unanswered now, so that the next leader will count
// them even if this one crashes. It makes no request if the Lease lists them already.
func (s *store) save(ctx context.Context) error {
	_, unlisted, _ := s.compare()
	_, listedFirst := s.unanswered()
	needed := unlisted.Intersection(listedFirst)
	if len(needed) == 0 {
		return nil
	}
	// Only the reservations that existed at the start of this call matter. If later ones did too, concurrent batches
	// could not share a write.
	return s.writeIf(ctx, func(unlisted sets.Set[Reservation], _ bool) bool { return len(unlisted.Intersection(needed)) > 0 })
}

// refresh removes the reservations that have been answered from the Lease, and adds those that are listed later. If it
// fails, the next call tries again.
func (s *store) refresh(ctx context.Context) {
	_ = s.writeIf(ctx, func(unlisted sets.Set[Reservation], hasStale bool) bool { return hasStale || len(unlisted) > 0 })
}

// compare returns the unanswered reservations, those of them that the Lease does not list, and whether it may list
// others.
//
// A reservation stops counting as listed as soon as it is answered, before the write that removes it. If its patch is
// sent again during that write, it is therefore saved again.
func (s *store) compare() (unanswered, unlisted sets.Set[Reservation], hasStale bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unanswered, _ = s.unanswered()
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
