package eni_test

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

func (r *rig) sweep(request eni.SweepRequest) eni.SweepResult {
	r.t.Helper()
	request.Cluster = cluster
	result, err := r.client.Sweep(r.t.Context(), request)
	require.NoError(r.t, err)
	return result
}

// leaveUnprotected attaches ENIs without DeleteOnTermination, as a crash would.
func (r *rig) leaveUnprotected(request eni.Request) {
	r.t.Helper()
	r.Deny("ec2:ModifyNetworkInterfaceAttribute")
	_, err := r.converge(request)
	requireReason(r.t, eni.MissingRight, err)
	r.Deny()
}

func TestSweepTidiesAfterADeletedPolicy(t *testing.T) {
	onFakeClock(t, ec2fake.Config{PageSize: 2}, func(t *testing.T, r *rig) {
		r.leaveUnprotected(requestFor(r.AddInstance("m5.large", r.subnet), 1))
		r.leaveUnattached(r.request(2))
		own := r.own()
		require.Equal(t, eni.SweepResult{Repaired: []string{own[0].ID}, Kept: 2}, r.sweep(eni.SweepRequest{}))

		time.Sleep(eni.DefaultGrace)
		keep := func(name, instanceID string) bool { return name == policy && instanceID == r.instance.ID }
		require.Equal(t, eni.SweepResult{Kept: 2}, r.sweep(eni.SweepRequest{Keep: keep}))
		want := eni.SweepResult{Deleted: []string{own[1].ID, own[2].ID}}
		require.Equal(t, want, r.sweep(eni.SweepRequest{}))
		r.requireExactly(1)
	})
}

func TestSweepTouchesNothingOfAnothers(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		theirs := r.request(1)
		theirs.Cluster = cluster + "2"
		r.leaveUnprotected(theirs)
		theirs.Policy, theirs.SubnetID = "other", r.AddSubnet(zone, "10.1.0.0/24")
		r.leaveUnattached(theirs)

		r.leaveUnattached(requestFor(r.AddInstance("m5.large", r.subnet), 1))
		ours := r.own()[0]
		require.NoError(t, r.Attach(ours.ID, r.AddInstance("m5.large", r.subnet).ID, 0, 1))
		for _, key := range []string{eni.TagCluster, eni.TagPolicy, eni.TagInstance, eni.TagNumber, eni.TagGeneration, eni.TagCreated} {
			tags := maps.Clone(ours.Tags)
			delete(tags, key)
			_, err := r.Create(ec2fake.Interface{SubnetID: r.subnet, Description: ours.Description, Tags: tags})
			require.NoError(t, err)
		}

		time.Sleep(time.Hour)
		writes := len(r.writes())
		require.Equal(t, eni.SweepResult{}, r.sweep(eni.SweepRequest{}))
		r.mustConverge(r.request(0))
		require.Len(t, r.writes(), writes)
	})
}

func TestSweepReachesAnUnattachedInterfaceBehindManyOthers(t *testing.T) {
	onFakeClock(t, ec2fake.Config{PageSize: 4, Latency: time.Second}, func(t *testing.T, r *rig) {
		for range 16 {
			r.mustConverge(requestFor(r.AddInstance("m5.4xlarge", r.subnet), 4))
		}
		r.leaveUnattached(r.request(1))
		time.Sleep(time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), actionDeadline)
		defer cancel()
		_, err := r.client.Sweep(ctx, eni.SweepRequest{Cluster: cluster})
		require.NoError(t, err)
		r.requireExactly(64)
		time.Sleep(time.Minute)
	})
}

func TestSweepLosesARaceWithAnAttachment(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		r.leaveUnattached(r.request(1))
		time.Sleep(time.Hour)
		r.Inject(func(call ec2fake.Call) ec2fake.Fault {
			if call.Action == ec2fake.DeleteNetworkInterface {
				_ = r.Attach(call.Params.Get("NetworkInterfaceId"), r.instance.ID, 0, 1)
			}
			return ec2fake.NoFault
		})
		require.Empty(t, r.sweep(eni.SweepRequest{}).Deleted)
		require.Len(t, r.AttachedTo(r.instance.ID), 2)
	})
}

func TestSweepGoesOnPastAMissingRight(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		r.leaveUnattached(r.request(1))
		r.leaveUnprotected(requestFor(r.AddInstance("m5.large", r.subnet), 1))
		time.Sleep(time.Hour)
		r.Deny("ec2:DeleteNetworkInterface")
		result, err := r.client.Sweep(t.Context(), eni.SweepRequest{Cluster: cluster})
		require.Equal(t, "ec2:DeleteNetworkInterface", requireReason(t, eni.MissingRight, err).Action)
		require.Equal(t, eni.SweepResult{Repaired: []string{r.own()[1].ID}}, result)
	})
}
