package lease

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"
	coordinationv1 "k8s.io/api/coordination/v1"
)

// A paused leader's renewal succeeds, because the install that took over writes a different Lease.
func TestARenewalAfterTheLeaseRanOutEndsTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := &Term{turn: semaphore.NewWeighted(1)}
		term.held, term.end = context.WithCancel(t.Context())
		renewAfter := func(pause time.Duration) {
			time.Sleep(pause)
			ours := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new("planner")}}
			_, err := tap{term: term, identity: "planner"}.write(t.Context(), ours, func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
				return lease, nil
			})
			require.NoError(t, err)
		}
		renewAfter(0)
		renewAfter(duration - time.Second)
		require.NoError(t, term.Context().Err())

		until := term.Until()
		renewAfter(duration + time.Second)
		require.ErrorIs(t, term.Context().Err(), context.Canceled)
		require.Equal(t, until, term.Until())
	})
}
