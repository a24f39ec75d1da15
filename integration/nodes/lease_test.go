package nodes

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/leader"
)

// election is the Lease of a namespace that has no planner.
type election struct {
	*testenv.Cluster

	t         *testing.T
	namespace string
}

func newElection(t *testing.T, namespace string) election {
	e := election{shared.For(t), t, namespace}
	e.CreateNamespace(namespace)
	// A Lease that stayed would make the planners of later tests wait for this install.
	e.Resource(leases, namespace).DeleteAllOnCleanup()
	return e
}

// win returns a candidate's term, and a function that stops it gracefully.
func (e election) win(identity string) (term *leader.Term, stop func()) {
	ctx, cancel := context.WithCancel(e.t.Context())
	won := make(chan *leader.Term, 1)
	client, err := kube.NewClient(e.Config)
	require.NoError(e.t, err)
	var standing sync.WaitGroup
	e.t.Cleanup(standing.Wait)
	standing.Go(func() {
		candidate := leader.Candidate{Cluster: client, Namespace: e.namespace, Identity: identity, WaitingFor: func([]string) {}}
		assert.NoError(e.t, candidate.Run(ctx, func(term *leader.Term) { won <- term; <-ctx.Done() }))
	})
	return <-won, func() { cancel(); standing.Wait() }
}

func (e election) lease(t require.TestingT) *coordinationv1.Lease {
	live, err := e.Client.CoordinationV1().Leases(e.namespace).Get(e.t.Context(), kube.LeaseName, metav1.GetOptions{})
	require.NoError(t, err)
	return live
}

func TestAnAnnotationPassesFromLeaderToLeaderUntilItIsRemoved(t *testing.T) {
	const key = "example.com/note"
	e := newElection(t, "annotations")
	first, stop := e.win("first")
	require.Empty(t, first.Inherited(key))
	require.NoError(t, first.Annotate(t.Context(), key, "value"))
	annotated := e.lease(t)
	testenv.Eventually(t, func(t *assert.CollectT) { assert.NotEqual(t, annotated.Spec.RenewTime, e.lease(t).Spec.RenewTime) })
	stop()

	_, stop = e.win("one that goes before it has looked")
	stop()

	third, _ := e.win("third")
	require.Equal(t, []string{"value"}, third.Inherited(key))
	require.NoError(t, third.Annotate(t.Context(), key, ""))
	require.Empty(t, e.lease(t).Annotations)
}

func TestALeaderThatWasReplacedUnawaresLeavesItsSuccessorsLeaseAlone(t *testing.T) {
	e := newElection(t, "replaced")
	term, stop := e.win("first")
	e.Kubectl("patch", "lease", kube.LeaseName, "-n", e.namespace, "--type=merge", "-p", `{"spec":{"holderIdentity":"second","leaseDurationSeconds":3600}}`)
	taken := e.lease(t)
	require.Regexp(t, "the object has been modified|the Lease is lost", term.Annotate(t.Context(), "example.com/note", "value"))
	stop()
	require.Equal(t, taken, e.lease(t))
}
