package fleet

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
	"github.com/nodemuster/nodemuster/services/planner/events"
	"github.com/nodemuster/nodemuster/services/planner/machine"
	"github.com/nodemuster/nodemuster/services/planner/record"
	"github.com/nodemuster/nodemuster/services/policy"
	"github.com/nodemuster/nodemuster/services/rpc"
)

// withFleet runs a test on the nodes "a" and "b", under a gate that may close one node without a GPU.
func withFleet(t *testing.T, test func(*testing.T, *Fleet)) {
	synctest.Test(t, func(t *testing.T) {
		queue := dispatch.NewQueue(1)
		f := New(Config{
			Queue: queue, Events: events.NewRecorder(queue, func() bool { return false }), Metrics: prometheus.NewRegistry(),
			Counted: func(string) {}, Changed: func(string) {},
		})
		go f.Run(t.Context())
		gate := decide.CompileReadinessRule(&policy.ReadinessRule{
			ObjectMeta: metav1.ObjectMeta{Name: "gate", UID: "gate", CreationTimestamp: metav1.Now()},
			Spec: policy.ReadinessRuleSpec{
				Checks: []policy.Check{{Name: "gpu", Expression: "size(gpus) > 0"}},
				Taint:  policy.Taint{Key: "example.com/gate", Effect: "NoSchedule"}, MaxUnavailable: new(intstr.FromInt32(1)),
			},
		}, nil)
		f.SetRules(decide.NewRules([]*decide.Rule{gate}, decide.Options{}))
		for _, name := range []string{"a", "b"} {
			f.SetNode(&pb.Node{Name: name, Uid: name, ResourceVersion: "1"})
		}
		f.NodesListed()
		time.Sleep(time.Second)
		test(t, f)
	})
}

// loseGPUs has a node report an empty machine, over a connection that lasts as long as ctx.
func loseGPUs(ctx context.Context, t *testing.T, f *Fleet, name string) {
	m, err := machine.New(&pb.Inventory{Complete: true})
	require.NoError(t, err)
	f.Report(name, m, rpc.Connection{Lifetime: ctx, Number: 1})
	synctest.Wait()
}

// closes takes a node's action, and reports whether that adds the taint.
func closes(f *Fleet, name string) bool {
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
			withFleet(t, func(t *testing.T, f *Fleet) {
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

func TestASlotInDoubtIsFreedByALiveReadOnceThePatchCanNoLongerLand(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Fleet) {
		loseGPUs(t.Context(), t, f, "a")
		require.True(t, closes(f, "a"))
		f.Done("a", &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_FAILED, Uncertain: true})
		loseGPUs(t.Context(), t, f, "b")
		closesAfter := func(wait time.Duration, readWorks bool) bool {
			time.Sleep(wait)
			f.ResolveDoubts(func(string) bool { return readWorks })
			synctest.Wait()
			return closes(f, "b")
		}
		require.False(t, closesAfter(doubtTime-time.Second, true))
		require.False(t, closesAfter(2*time.Second, false))
		require.True(t, closesAfter(0, true))
	})
}

func TestAClosingIsPendingFromWhenItIsTakenUntilItIsSettled(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Fleet) {
		loseGPUs(t.Context(), t, f, "a")
		require.Empty(t, f.Closings())
		require.True(t, closes(f, "a"))
		require.Equal(t, []record.Closing{{Rule: "ReadinessRule/gate", Node: "a"}}, f.Closings())
		f.Done("a", &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_REFUSED})
		require.Empty(t, f.Closings())
	})
}

func TestAnInheritedClosingTakesTheSlotFromOneThatWasOnlyPlanned(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Fleet) {
		loseGPUs(t.Context(), t, f, "a")
		loseGPUs(t.Context(), t, f, "b")
		inherited := []record.Closing{{Rule: "ReadinessRule/gate", Node: "b"}}
		require.True(t, f.SuspendBudgets(inherited))
		require.Equal(t, inherited, f.Closings())
		f.ResumeBudgets()
		synctest.Wait()
		require.Equal(t, inherited, f.Closings())
		require.False(t, closes(f, "a"))
		require.True(t, closes(f, "b"))
	})
}

func TestARetryTakesItsSlotAgain(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Fleet) {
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
	withFleet(t, func(t *testing.T, f *Fleet) {
		connection, disconnect := context.WithCancel(t.Context())
		loseGPUs(connection, t, f, "a")
		loseGPUs(t.Context(), t, f, "b")
		disconnect()
		f.ForgetDisconnected()
		synctest.Wait()
		require.False(t, closes(f, "a"))
		require.True(t, closes(f, "b"))
	})
}

func TestTheLatestOpenConnectionSpeaksForANode(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Fleet) {
		later, end := context.WithCancel(t.Context())
		incomplete, err := machine.New(&pb.Inventory{})
		require.NoError(t, err)
		f.Report("a", incomplete, rpc.Connection{Lifetime: later, Number: 2})
		loseGPUs(t.Context(), t, f, "a")
		require.False(t, closes(f, "a"))
		end()
		loseGPUs(t.Context(), t, f, "a")
		require.True(t, closes(f, "a"))
	})
}

func TestCatchingUpWaitsForAClosedNodeThatTheWatchHasNotShown(t *testing.T) {
	withFleet(t, func(t *testing.T, f *Fleet) {
		unseen := &pb.Node{Name: "c", Uid: "c", ResourceVersion: "2"}
		require.True(t, f.Refresh(unseen))
		unseen.Annotations = map[string]string{
			policy.RecordAnnotation: `{"v":1,"node":"c","rules":{"ReadinessRule/gate":{"gate":{"uid":"gate","closed":{"tripped":true}}}}}`,
		}
		require.False(t, f.Refresh(unseen))
		f.SetNode(unseen)
		require.True(t, f.Refresh(unseen))
	})
}
