package eni_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

func TestEnsureAttachesTaggedInterfacesLikeThePrimary(t *testing.T) {
	onFakeClock(t, ec2fake.Config{PageSize: 2}, func(t *testing.T, r *rig) {
		result, err := ensure(r.client, r.request(4))
		require.NoError(t, err)
		r.requireExactly(4)
		require.Equal(t, [][2]int{{0, 7}, {0, 6}, {0, 5}, {0, 4}}, positions(result.Attached))
		for _, n := range r.own() {
			require.Contains(t, result.Attached, eni.Interface{
				ID: n.ID, Policy: policy, MAC: n.MAC, Address: n.Address, SubnetID: r.subnet,
				Subnet: netip.MustParsePrefix("10.0.0.0/16"), DeviceIndex: n.Attachment.DeviceIndex,
			})
			require.Equal(t, []string{r.group}, n.Groups)
			require.Equal(t, "true", n.Tags["node.k8s.amazonaws.com/no_manage"])
		}
		require.Len(t, r.Calls(), 4+3*4, "four describes, and three writes for each ENI")

		r.restart()
		again, err := ensure(r.client, r.request(4))
		require.NoError(t, err)
		require.Equal(t, result, again)
		require.Len(t, r.writes(), 3*4)

		r.SetState(r.instance.ID, "terminated")
		require.Empty(t, r.Interfaces())
	})
}

func TestEnsureUsesTheSubnetAndGroupsGiven(t *testing.T) {
	for _, cidr := range []string{"10.1.0.0/24", "2001:db8::/64"} {
		onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
			request, group := r.request(1), r.AddSecurityGroup()
			request.SubnetID, request.SecurityGroupIDs = r.AddSubnet(zone, cidr), []string{group, r.group, group}
			n := r.mustConverge(request).Attached[0]
			require.Equal(t, request.SubnetID, n.SubnetID)
			require.Equal(t, cidr, n.Subnet.String())
			require.Equal(t, r.own()[0].Address, n.Address)
			require.Equal(t, []string{r.group, group}, r.own()[0].Groups)
		})
	}
}

func TestALowerCountLeavesASurplus(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		before := r.mustConverge(r.request(4))
		after := r.mustConverge(r.request(1))
		require.Equal(t, eni.Result{Attached: before.Attached, Surplus: 3}, after)
		require.Equal(t, before.Attached, r.mustConverge(r.request(5)).Attached[:4])
		r.requireExactly(5)
	})
}

func TestPoliciesAndClustersCountOnlyTheirOwn(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		first := r.mustConverge(r.request(2))
		elsewhere, renamed := r.request(2), r.request(2)
		elsewhere.Cluster, renamed.Policy = "cluster-b", strings.Repeat("a", 253)
		require.Empty(t, r.mustConverge(elsewhere).OtherPolicies)
		result := r.mustConverge(renamed)
		require.Equal(t, [][2]int{{0, 3}, {0, 2}}, positions(result.Attached))
		require.Equal(t, first.Attached, result.OtherPolicies)
	})
}

func TestInterfacesAreSpreadOverTheCardsWithinTheirLimits(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		p4d := r.AddInstance("p4d.24xlarge", r.subnet, r.group)
		require.Equal(t, [][2]int{{3, 14}, {2, 14}, {1, 14}, {0, 14}, {3, 13}}, positions(r.mustConverge(requestFor(p4d, 5)).Attached))

		r.AddInstanceType("uneven", 2, 1, 2)
		uneven := r.AddInstance("uneven", r.subnet, r.group)
		_, err := r.attachForeign(uneven, 2, 9)
		require.NoError(t, err)
		result, err := ensure(r.client, requestFor(uneven, 4))
		require.Equal(t, uneven.ID+" (uneven) has room for 3 of the 4 ENIs wanted", requireReason(t, eni.InstanceLimit, err).Message)
		require.Equal(t, [][2]int{{2, 1}, {1, 0}, {0, 1}}, positions(result.Attached))
		require.Len(t, r.writes(), 3*8, "nothing is tried that does not fit")
	})
}

func TestInspectOnlyDescribes(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		attached := r.mustConverge(r.request(1)).Attached
		r.leaveUnattached(r.request(2))
		writes := len(r.writes())

		result, err := r.client.Inspect(t.Context(), r.request(4))
		require.NoError(t, err)
		require.Equal(t, eni.Result{Attached: attached, ToAttach: 3}, result)
		result, err = r.client.Inspect(t.Context(), r.request(9))
		requireReason(t, eni.InstanceLimit, err)
		require.Equal(t, 6, result.ToAttach)
		result, err = r.client.Inspect(t.Context(), r.request(0))
		require.NoError(t, err)
		require.Equal(t, 1, result.Surplus)
		require.Len(t, r.writes(), writes)
	})
}

func TestOneCallRidesOutAShortLag(t *testing.T) {
	onFakeClock(t, ec2fake.Config{Lag: 2 * time.Second, Latency: 100 * time.Millisecond}, func(t *testing.T, r *rig) {
		_, err := ensure(r.client, r.request(4))
		require.NoError(t, err)
		r.requireExactly(4)
	})
}
