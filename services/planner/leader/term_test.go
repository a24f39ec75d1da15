package leader

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// acceptsAll stores every update.
type acceptsAll struct{ leaseClient }

func (acceptsAll) Update(_ context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return lease, nil
}

// A paused leader's renewal succeeds, because the install that took over writes a different Lease.
func TestARenewalAfterTheLeaseRanOutEndsTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := newTerm(t.Context(), acceptsAll{}, "planner")
		renewAfter := func(pause time.Duration) {
			time.Sleep(pause)
			require.NoError(t, lock{term}.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: "planner"}))
		}
		renewAfter(0)
		renewAfter(leaseDuration - time.Second)
		require.NoError(t, term.Context().Err())

		until := term.Until()
		renewAfter(leaseDuration + time.Second)
		require.ErrorIs(t, term.Context().Err(), context.Canceled)
		require.Equal(t, until, term.Until())
		require.ErrorIs(t, term.Annotate(t.Context(), "key", "value"), errLost)
	})
}
