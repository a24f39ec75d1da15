package executor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

// newAccount gives the same ids on every call.
func newAccount() (*ec2fake.Fake, ec2fake.Instance) {
	account := ec2fake.New(ec2fake.Config{})
	return account, account.AddInstance("m5.large", account.AddSubnet("us-east-1a", "10.0.0.0/24"))
}

func eniAction(action *pb.EniAction) *pb.Action { return &pb.Action{Kind: &pb.Action_Eni{Eni: action}} }

func sweepAction(instance ec2fake.Instance, unfinished ...*pb.EniAction) *pb.Action {
	return &pb.Action{Kind: &pb.Action_EniSweep{EniSweep: &pb.EniSweepAction{ProviderIds: []string{instance.ProviderID(), "nonsense"}, Unfinished: unfinished}}}
}

func applyOn(t *testing.T, account *ec2fake.Fake, action *pb.Action) *pb.ApplyResponse {
	results, err := applyTo(t, &fakeAPIServer{node: startingNode()}, account, &pb.ApplyRequest{Actions: []*pb.Action{action}})
	require.NoError(t, err)
	return results[0]
}

func TestAnENIActionAnswersWithWhatIsAttached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account, instance := newAccount()
		work := &pb.EniAction{ProviderId: instance.ProviderID(), Policy: "a", Count: 1, DryRun: true}
		require.Empty(t, applyOn(t, account, eniAction(work)).GetEni().String())
		require.Len(t, account.Interfaces(), 1)

		work.DryRun = false
		result, created := applyOn(t, account, eniAction(work)).GetEni(), account.Interfaces()[1]
		require.Empty(t, result.GetReason())
		require.Len(t, result.GetAttached(), 1)
		got := result.GetAttached()[0]
		require.Equal(t, []string{created.ID, created.MAC, "10.0.0.5/24"}, []string{got.GetId(), got.GetMac(), got.GetAddress()})
		require.Equal(t, "u", created.Tags[eni.TagCluster], "the fake API server gives every object this UID")
	})
}

func TestWhatEC2RefusesIsInTheResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account, instance := newAccount()
		try := func(providerID, reason string, passes bool) {
			response := applyOn(t, account, eniAction(&pb.EniAction{ProviderId: providerID, Policy: "a", Count: 1}))
			require.Equal(t, pb.Outcome_OUTCOME_APPLIED, response.GetOutcome(), "the queue must not retry it too")
			require.Equal(t, reason, response.GetEni().GetReason())
			require.Equal(t, passes, response.GetEni().GetRetryAfter().AsDuration() >= minRetryAfter)
		}
		try("aws:///us-east-1a/fargate-1", "Invalid", false)
		account.Deny("ec2:CreateTags")
		try(instance.ProviderID(), "MissingRight", false)
		account.Inject(func(ec2fake.Call) ec2fake.Fault { return ec2fake.Throttle })
		try(instance.ProviderID(), "Throttled", true)
		account.Inject(func(ec2fake.Call) ec2fake.Fault { return ec2fake.HangReply })
		try(instance.ProviderID(), "Unavailable", false)
	})
}

func TestASweepSparesUnfinishedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account, instance := newAccount()
		work := &pb.EniAction{ProviderId: instance.ProviderID(), Policy: "a", Count: 1}
		account.Deny("ec2:AttachNetworkInterface")
		applyOn(t, account, eniAction(work))
		time.Sleep(eni.DefaultGrace)
		require.Equal(t, pb.Outcome_OUTCOME_UNCHANGED, applyOn(t, account, sweepAction(instance, work)).GetOutcome())
		require.Len(t, account.Interfaces(), 2)
		require.Equal(t, pb.Outcome_OUTCOME_APPLIED, applyOn(t, account, sweepAction(instance)).GetOutcome())
		require.Len(t, account.Interfaces(), 1)
	})
}

func TestWithoutAWSAnActionOnENIsIsRefused(t *testing.T) {
	_, instance := newAccount()
	for _, action := range []*pb.Action{eniAction(&pb.EniAction{ProviderId: instance.ProviderID(), Policy: "a", Count: 1}), sweepAction(instance)} {
		response := applyOn(t, nil, action)
		require.Equal(t, pb.Outcome_OUTCOME_REFUSED, response.GetOutcome())
		require.Contains(t, response.GetMessage(), "--aws")
	}
}
