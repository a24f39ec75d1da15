package lease

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/semaphore"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/services/planner/record"
)

// A renewal takes its turn as these do, so a longer wait would cost the leader its Lease in a mass failure.
func TestAStreamOfClosingsWaitsForAtMostTwoWritesEach(t *testing.T) {
	const writeTime = 100 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		var (
			mu              sync.Mutex
			pending, listed []record.Closing
		)
		locked := func(do func()) {
			mu.Lock()
			defer mu.Unlock()
			do()
		}
		term := &Term{held: t.Context(), turn: semaphore.NewWeighted(1), latest: &coordinationv1.Lease{}}
		term.update = func(_ context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
			time.Sleep(writeTime)
			locked(func() { listed = record.ParseClosings(lease.Annotations[record.ClosingsAnnotation]) })
			return lease, nil
		}
		term.Track(func() (closings []record.Closing) {
			locked(func() { closings = slices.Clone(pending) })
			return closings
		})

		var batches sync.WaitGroup
		defer batches.Wait()
		for i := range 100 {
			batches.Go(func() {
				began, closing := time.Now(), record.Closing{Rule: "gate", Node: strconv.Itoa(i)}
				locked(func() { pending = append(pending, closing) })
				err := term.Prepare(t.Context())
				assert.LessOrEqual(t, time.Since(began), 2*writeTime)
				locked(func() { assert.Contains(t, listed, closing) })
				assert.NoError(t, err)
			})
			time.Sleep(writeTime / 7)
		}
	})
}
