package nic

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// scheduler calls Take and Done as a leader's queue would.
type scheduler struct {
	*ENIs

	t *testing.T
}

func withScheduler(t *testing.T, test func(s scheduler)) {
	synctest.Test(t, func(t *testing.T) {
		test(scheduler{NewENIs(reconcile.NewQueue(reconcile.DefaultWindow), true, func(string) {}), t})
	})
}

func eniWork(policy string, count int32) node.ENIWork {
	return node.ENIWork{Action: &pb.EniAction{ProviderId: "aws:///us-east-1a/i-1", Policy: policy, Count: count}}
}

func (s scheduler) decide(name string, works ...node.ENIWork) { s.Decided(name, works) }

func (s scheduler) answer(name string, result *pb.EniResult) {
	s.t.Helper()
	require.NotNil(s.t, s.Take(name), "%s is not due", name)
	s.Done(name, &pb.ApplyResponse{Eni: result})
}

// untilDue returns how many seconds pass before a node is due again.
func (s scheduler) untilDue(name string) float64 {
	began := time.Now()
	for ; s.Take(name) == nil; synctest.Wait() {
		require.Less(s.t, time.Since(began), time.Hour)
		time.Sleep(time.Second)
	}
	return time.Since(began).Seconds()
}

func TestAFinishedNodeIsCheckedRarelyAndAnEditAtOnce(t *testing.T) {
	withScheduler(t, func(s scheduler) {
		s.decide("a", eniWork("x", 4))
		s.answer("a", &pb.EniResult{})
		s.decide("a", eniWork("x", 4))
		require.Len(s.t, s.Answers("a"), 1)
		require.GreaterOrEqual(s.t, s.untilDue("a"), recheckInterval.Seconds())

		s.decide("a", eniWork("x", 5))
		s.Done("a", &pb.ApplyResponse{Eni: &pb.EniResult{}})
		require.EqualValues(s.t, 4, s.Answers("a")[0].Action.GetCount(), "an answer is to the action that was sent")
		require.EqualValues(s.t, 5, s.Take("a").GetEni().GetCount())
	})
}

func TestTheWaitAfterAFailureGrowsWithTheFleet(t *testing.T) {
	for _, test := range []struct {
		nodes   int
		result  *pb.EniResult
		longest time.Duration
	}{
		{1, &pb.EniResult{Reason: "MissingRight"}, shortBackoff},
		{1000, &pb.EniResult{Reason: "SubnetFull"}, maxBackoff},
		{1000, nil, shortBackoff},
	} {
		withScheduler(t, func(s scheduler) {
			s.decide("0", eniWork("x", 4))
			s.answer("0", &pb.EniResult{})
			s.decide("0", eniWork("x", 5))
			var waits []float64
			for round := range int32(10) {
				// The waits add up to about recheckInterval. An edit in each round keeps the other nodes from coming due for a
				// check meanwhile, which nothing here would answer.
				for i := 1; i < test.nodes; i++ {
					s.decide(fmt.Sprint(i), eniWork("x", 4+round))
					s.answer(fmt.Sprint(i), &pb.EniResult{})
				}
				s.answer("0", test.result)
				waits = append(waits, s.untilDue("0"))
			}
			require.LessOrEqual(s.t, waits[0], 3.0)
			require.InEpsilon(s.t, test.longest.Seconds(), waits[9], 0.25)
		})
	}
}

func TestAnENIThatTheProbeMissesIsAskedAboutUntilItIsBack(t *testing.T) {
	withScheduler(t, func(s scheduler) {
		work := eniWork("x", 4)
		s.decide("a", work)
		s.answer("a", &pb.EniResult{})
		work.Unseen = 1
		s.decide("a", work)
		s.answer("a", &pb.EniResult{})
		require.LessOrEqual(s.t, s.untilDue("a"), 3.0)
	})
}

func TestNodesThatWereBegunComeFirstAndChecksLast(t *testing.T) {
	withScheduler(t, func(s scheduler) {
		for i := range maxAdmitted + 1 {
			s.decide(fmt.Sprint(i), eniWork("x", 4))
		}
		satisfied := eniWork("x", 4)
		satisfied.Satisfied = true
		s.decide("satisfied", satisfied)
		s.decide("lacking", eniWork("x", 4))
		s.answer("0", &pb.EniResult{Reason: "Throttled", RetryAfter: durationpb.New(time.Second)})
		time.Sleep(2 * time.Second)
		for i, next := range []string{"0", "lacking", "satisfied"} {
			require.Nil(s.t, s.Take(next))
			s.answer(fmt.Sprint(i+1), &pb.EniResult{})
			require.NotNil(s.t, s.Take(next))
		}
	})
}

func TestNodesThatWaitForEC2InVainHoldBackNoOtherAndThenFail(t *testing.T) {
	withScheduler(t, func(s scheduler) {
		notYet := func() *pb.EniResult {
			return &pb.EniResult{Reason: "NotYetConsistent", RetryAfter: durationpb.New(time.Second)}
		}
		for i := range maxAdmitted {
			s.decide(fmt.Sprint(i), eniWork("x", 4))
			s.answer(fmt.Sprint(i), notYet())
		}
		time.Sleep(2 * time.Second)
		s.decide("first", eniWork("x", 4))
		s.answer("0", notYet())
		time.Sleep(2 * time.Second)
		s.decide("second", eniWork("x", 4))
		s.answer("first", &pb.EniResult{})
		s.answer("second", &pb.EniResult{})

		s.answer("0", notYet())
		require.NotNil(s.t, s.Answers("0")[0].Result.GetRetryAfter())
		time.Sleep(maxWait)
		s.answer("0", notYet())
		require.Nil(s.t, s.Answers("0")[0].Result.GetRetryAfter())
		require.Greater(s.t, s.untilDue("0"), minBackoff.Seconds())
	})
}

func TestARenamedPolicyWaitsForTheActionInFlight(t *testing.T) {
	withScheduler(t, func(s scheduler) {
		s.decide("a", eniWork("old", 4))
		require.NotNil(s.t, s.Take("a"))
		s.decide("a", eniWork("new", 4))
		require.Equal(s.t, 1, s.queue.Len())
		s.Done("a", &pb.ApplyResponse{Eni: &pb.EniResult{}})
		require.Empty(s.t, s.Answers("a"))
		require.Equal(s.t, "new", s.Take("a").GetEni().GetPolicy())
	})
}

func TestADeletedNodeAndALostLeaseLeaveNoAnswer(t *testing.T) {
	withScheduler(t, func(s scheduler) {
		s.decide("a", eniWork("x", 4))
		s.answer("a", &pb.EniResult{})
		s.StopLeading()
		require.Empty(s.t, s.Answers("a"))
		require.Equal(s.t, 1, s.queue.Len())
		s.decide("a")
		require.Zero(s.t, s.queue.Len())
	})
}

func TestASweepSparesOnlyWorkThatMayStillAttach(t *testing.T) {
	withScheduler(t, func(s scheduler) {
		for _, reason := range []string{"MissingRight", "InstanceGone", "Conflict"} {
			s.decide(reason, eniWork(reason, 4))
			s.answer(reason, &pb.EniResult{Reason: reason})
		}
		sweep := sweeper{s.ENIs}.Take("").GetEniSweep()
		require.Equal(s.t, []string{"aws:///us-east-1a/i-1"}, sweep.GetProviderIds())
		require.Len(s.t, sweep.GetUnfinished(), 1)
		require.Equal(s.t, "MissingRight", sweep.GetUnfinished()[0].GetPolicy())
	})
}
