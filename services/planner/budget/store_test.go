package budget

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

const writeTime = 100 * time.Millisecond

// slowLease takes writeTime over each write, and also keeps the reservations that are unanswered.
type slowLease struct {
	mu      sync.Mutex
	text    string
	err     error
	pending sets.Set[Reservation]
}

func (l *slowLease) Inherited(string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return []string{l.text}
}

func (l *slowLease) Annotate(_ context.Context, _, value string) error {
	time.Sleep(writeTime)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = value
	return l.err
}

func (l *slowLease) IsNew() bool { return false }

func (l *slowLease) unanswered() (all, listedFirst sets.Set[Reservation]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pending.Clone(), l.pending.Clone()
}

func (l *slowLease) listed() []Reservation {
	_, inherited := openStore(l, nil)
	return inherited
}

// The text is what release 0.2.0 leaves in users' Leases, and reads from them during an upgrade.
func TestTheStoredFormat(t *testing.T) {
	for text, want := range map[string]Reservation{
		`[{"rule":"ReadinessRule/g","node":"n"}]`:             {Key{Closing, "ReadinessRule/g"}, "n"},
		`[{"class":"other","rule":"LabelRule/l","node":"n"}]`: {Key{"other", "LabelRule/l"}, "n"},
	} {
		assert.Equal(t, []Reservation{want}, (&slowLease{text: text}).listed())
		assert.JSONEq(t, text, encode(sets.New(want)))
	}
	assert.Empty(t, (&slowLease{text: `[{"rule":"ReadinessRule/g","node":7}]`}).listed())
}

func TestAStreamOfReservationsWaitsForAtMostTwoWritesEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := &slowLease{pending: sets.New[Reservation]()}
		store, _ := openStore(lease, lease.unanswered)
		var batches sync.WaitGroup
		defer batches.Wait()
		for i := range 100 {
			batches.Go(func() {
				began, reservation := time.Now(), Reservation{Key{Closing, "gate"}, strconv.Itoa(i)}
				lease.mu.Lock()
				lease.pending.Insert(reservation)
				lease.mu.Unlock()
				err := store.save(t.Context())
				assert.LessOrEqual(t, time.Since(began), 2*writeTime)
				assert.Contains(t, lease.listed(), reservation)
				assert.NoError(t, err)
			})
			time.Sleep(writeTime / 7)
		}
	})
}

func TestAWriteThatMayHaveBeenAppliedIsPruned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost := errors.New("no answer")
		lease := &slowLease{pending: sets.New(Reservation{Key{Closing, "gate"}, "a"}), err: lost}
		store, _ := openStore(lease, lease.unanswered)
		require.ErrorIs(t, store.save(t.Context()), lost)
		lease.pending, lease.err = nil, nil
		store.refresh(t.Context())
		assert.Empty(t, lease.text)
	})
}
