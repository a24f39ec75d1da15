package nodes

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/cluster/clustertest"
	"github.com/nodemuster/nodemuster/services/planner/lease"
	"github.com/nodemuster/nodemuster/services/planner/record"
)

// election is the Lease of a namespace that has no planner.
type election struct {
	*clustertest.Cluster

	t         *testing.T
	namespace string
}

func newElection(t *testing.T, namespace string) election {
	e := election{clustertest.Use(t, shared), t, namespace}
	e.Kubectl("create", "namespace", namespace)
	// A Lease that stayed would make the planners of later tests wait for this install.
	t.Cleanup(func() {
		assert.NoError(t, e.Client.CoordinationV1().Leases(namespace).DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	return e
}

// win returns a candidate's term, and a function that stops it gracefully.
func (e election) win(identity string) (term *lease.Term, stop func()) {
	ctx, cancel := context.WithCancel(e.t.Context())
	won := make(chan *lease.Term, 1)
	var standing sync.WaitGroup
	e.t.Cleanup(standing.Wait)
	standing.Go(func() {
		candidate := lease.Candidate{Leases: e.Client.CoordinationV1(), Namespace: e.namespace, Identity: identity, WaitingFor: func([]string) {}}
		assert.NoError(e.t, candidate.Run(ctx, func(term *lease.Term) { won <- term; <-ctx.Done() }))
	})
	return <-won, func() { cancel(); standing.Wait() }
}

func (e election) lease(t require.TestingT) *coordinationv1.Lease {
	live, err := e.Client.CoordinationV1().Leases(e.namespace).Get(e.t.Context(), lease.Name, metav1.GetOptions{})
	require.NoError(t, err)
	return live
}

func TestClosingsPassFromLeaderToLeaderUntilTheyAreSettled(t *testing.T) {
	e, closings := newElection(t, "closings"), []record.Closing{{Rule: "ReadinessRule/gate", Node: "a"}}
	var settled atomic.Bool
	pending := func() []record.Closing {
		if settled.Load() {
			return nil
		}
		return closings
	}
	first, stop := e.win("first")
	require.Empty(t, first.Inherited())
	first.Track(pending)
	require.NoError(t, first.Prepare(t.Context()))
	require.Equal(t, closings, record.ParseClosings(e.lease(t).Annotations[record.ClosingsAnnotation]))
	stop()

	_, stop = e.win("one that goes before it has taken them over")
	stop()

	third, _ := e.win("third")
	require.Equal(t, closings, third.Inherited())
	third.Track(pending)
	settled.Store(true)
	clustertest.Eventually(t, func(t *assert.CollectT) { require.Empty(t, e.lease(t).Annotations) })
}

func TestALeaderThatWasReplacedUnawaresLeavesItsSuccessorsLeaseAlone(t *testing.T) {
	e := newElection(t, "replaced")
	term, stop := e.win("first")
	term.Track(func() []record.Closing { return []record.Closing{{Rule: "ReadinessRule/gate", Node: "a"}} })
	e.Kubectl("patch", "lease", lease.Name, "-n", e.namespace, "--type=merge", "-p", `{"spec":{"holderIdentity":"second","leaseDurationSeconds":3600}}`)
	taken := e.lease(t)
	require.ErrorContains(t, term.Prepare(t.Context()), "Lease")
	stop()
	require.Equal(t, taken, e.lease(t))
}
