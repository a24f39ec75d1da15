package node

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/services/planner/budget"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

// withFleet runs a test on the nodes "a" and "b", under a gate that may close one node without a GPU.
func withFleet(t *testing.T, test func(*testing.T, *Controller)) {
	synctest.Test(t, func(t *testing.T) {
		f := New(reconciletest.Env(t, &rest.Config{}), Hooks{TotalsChanged: func(string) {}, Changed: func(string) {}})
		go f.Run(t.Context())
		gate := node.CompileReadinessRule(&v1alpha1.ReadinessRule{
			ObjectMeta: metav1.ObjectMeta{Name: "gate", UID: "gate", CreationTimestamp: metav1.Now()},
			Spec: v1alpha1.ReadinessRuleSpec{
				Checks: []v1alpha1.Check{{Name: "gpu", Expression: "size(gpus) > 0"}},
				Taint:  v1alpha1.Taint{Key: "example.com/gate", Effect: "NoSchedule"}, MaxUnavailable: new(intstr.FromInt32(1)),
			},
		}, nil)
		f.SetRules(node.NewRules([]*node.Rule{gate}, node.Options{}))
		for _, name := range []string{"a", "b"} {
			f.SetNode(&pb.Node{Name: name, Uid: name, ResourceVersion: "1"})
		}
		f.NodesListed()
		time.Sleep(time.Second)
		test(t, f)
	})
}

// loseGPUs has a node report an empty machine, over a connection that lasts as long as ctx.
func loseGPUs(ctx context.Context, t *testing.T, f *Controller, name string) {
	m, err := machine.New(&pb.Inventory{Complete: true})
	require.NoError(t, err)
	require.NoError(t, f.Inventory.Report(t.Context(), name, m, inventory.Session{Connection: rpc.Connection{Closed: ctx.Done()}, Order: 1}))
	synctest.Wait()
}

// closes takes a node's action, and reports whether that adds the taint.
func closes(f *Controller, name string) bool {
	for _, step := range f.Take(name).GetNode().GetSteps() {
		for _, change := range step.GetChanges() {
			if change.GetField() == pb.Field_FIELD_TAINT {
				return change.To != nil
			}
		}
	}
	return false
}

func TestASlotIsGivenUpOnlyWhenItsWriteHasSurelyFailed(t *testing.T) {
	for name, test := range map[string]struct {
		result *pb.ApplyResponse
		freed  bool
	}{
		"a refusal frees it":        {&pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_REFUSED}, true},
		"so does a 429":             {&pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_FAILED}, true},
		"a timeout does not":        {&pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_FAILED, Uncertain: true}, false},
		"nor a write not yet shown": {&pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED, ResourceVersion: "2"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, func(t *testing.T, f *Controller) {
				loseGPUs(t.Context(), t, f, "a")
				loseGPUs(t.Context(), t, f, "b")
				require.True(t, closes(f, "a"))
				require.False(t, closes(f, "b"))
				f.Done("a", test.result)
				synctest.Wait()
				require.Equal(t, test.freed, closes(f, "b"))
			})
		})
	}
}

// lease stands in for the leader's Lease, and for live reads that show nothing new.
type lease struct {
	*Controller

	mu        sync.Mutex
	text      string
	readsFail bool
}

func (l *lease) IsNew() bool { return false }

func (l *lease) Inherited(annotation string) []string {
	if annotation != budget.Annotation {
		return nil
	}
	return []string{l.annotation()}
}

func (l *lease) Annotate(_ context.Context, annotation, value string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if annotation == budget.Annotation {
		l.text = value
	}
	return nil
}

func (l *lease) annotation() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text
}

func (l *lease) Refresh(context.Context, string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.readsFail
}

// lead runs a test as the leader. Saved returns what the Lease lists when a batch is about to be sent.
func (l *lease) lead(t *testing.T, test func(saved func() string)) {
	l.Budget.Lead(t.Context(), l, l, func(ctx context.Context, save func(context.Context) error) {
		synctest.Wait()
		test(func() string {
			require.NoError(t, save(ctx))
			return l.annotation()
		})
	})
}

func TestAnUncertainSlotIsFreedByALiveReadOnceThePatchCanNoLongerBeApplied(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Controller) {
		l := &lease{Controller: f}
		l.lead(t, func(func() string) {
			loseGPUs(t.Context(), t, f, "a")
			require.True(t, closes(f, "a"))
			f.Done("a", &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_FAILED, Uncertain: true})
			loseGPUs(t.Context(), t, f, "b")
			closesAfter := func(wait time.Duration, readWorks bool) bool {
				l.mu.Lock()
				l.readsFail = !readWorks
				l.mu.Unlock()
				time.Sleep(wait)
				synctest.Wait()
				return closes(f, "b")
			}
			require.False(t, closesAfter(29*time.Second, true))
			require.False(t, closesAfter(time.Minute, false))
			require.True(t, closesAfter(2*time.Second, true))
		})
	})
}

func TestTheLeaseListsAClosingFromWhenItIsSentUntilItIsAnswered(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Controller) {
		l := &lease{Controller: f}
		l.lead(t, func(saved func() string) {
			loseGPUs(t.Context(), t, f, "a")
			require.Empty(t, saved())
			require.True(t, closes(f, "a"))
			require.JSONEq(t, `[{"rule": "ReadinessRule/gate", "node": "a"}]`, saved())
			f.Done("a", &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_REFUSED})
		})
		require.Empty(t, l.annotation())
	})
}

func TestAnInheritedClosingTakesTheSlotFromOneThatWasOnlyPlanned(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Controller) {
		loseGPUs(t.Context(), t, f, "a")
		loseGPUs(t.Context(), t, f, "b")
		const inherited = `[{"rule":"ReadinessRule/gate","node":"b"}]`
		(&lease{Controller: f, text: inherited}).lead(t, func(saved func() string) {
			require.JSONEq(t, inherited, saved())
			require.False(t, closes(f, "a"))
			require.True(t, closes(f, "b"))
		})
	})
}

func TestARetryTakesItsSlotAgain(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Controller) {
		loseGPUs(t.Context(), t, f, "a")
		require.True(t, closes(f, "a"))
		f.Done("a", &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_REFUSED})
		synctest.Wait()
		require.True(t, closes(f, "a"))
		loseGPUs(t.Context(), t, f, "b")
		require.False(t, closes(f, "b"))
	})
}

func TestANewLeaderActsOnlyOnProbesThatAreConnected(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Controller) {
		connection, disconnect := context.WithCancel(t.Context())
		loseGPUs(connection, t, f, "a")
		loseGPUs(t.Context(), t, f, "b")
		disconnect()
		f.Inventory.DropDisconnected()
		synctest.Wait()
		require.False(t, closes(f, "a"))
		require.True(t, closes(f, "b"))
	})
}

func TestTheReportFromTheLatestOpenConnectionWins(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Controller) {
		later, end := context.WithCancel(t.Context())
		incomplete, err := machine.New(&pb.Inventory{})
		require.NoError(t, err)
		require.NoError(t, f.Inventory.Report(t.Context(), "a", incomplete, inventory.Session{Connection: rpc.Connection{Closed: later.Done()}, Order: 2}))
		loseGPUs(t.Context(), t, f, "a")
		require.False(t, closes(f, "a"))
		end()
		loseGPUs(t.Context(), t, f, "a")
		require.True(t, closes(f, "a"))
	})
}

func TestCatchingUpWaitsForAClosedNodeThatTheWatchHasNotShown(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Controller) {
		unseen := &pb.Node{Name: "c", Uid: "c", ResourceVersion: "2"}
		require.True(t, f.refresh(unseen))
		unseen.Annotations = map[string]string{
			ownership.RecordAnnotation: `{"v":1,"node":"c","rules":{"ReadinessRule/gate":{"gate":{"uid":"gate","closed":{"tripped":true}}}}}`,
		}
		require.False(t, f.refresh(unseen))
		f.SetNode(unseen)
		require.True(t, f.refresh(unseen))
	})
}
