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
		require.Equal(t, [][2]int{{0, 7}, {0, 6}, {0, 5}, {0, 4}}, r.positions(result.Attached))
		for _, n := range r.own() {
			require.Contains(t, result.Attached, eni.Interface{ID: n.ID, MAC: n.MAC, Address: netip.PrefixFrom(n.Address, 16)})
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
			require.Equal(t, request.SubnetID, r.own()[0].SubnetID)
			require.Equal(t, cidr, n.Address.Masked().String())
			require.Equal(t, r.own()[0].Address, n.Address.Addr())
			require.Equal(t, []string{r.group, group}, r.own()[0].Groups)
		})
	}
}

func TestALowerCountLeavesASurplus(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		before := r.mustConverge(r.request(4))
		after := r.mustConverge(r.request(1))
		require.Equal(t, before, after)
		require.Equal(t, before.Attached, r.mustConverge(r.request(5)).Attached[:4])
		r.requireExactly(5)
	})
}

func TestASecondSetIsAttachedOnlyInAnotherSubnet(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		r.mustConverge(r.request(2))
		restored, renamed := r.request(2), r.request(2)
		restored.Cluster, renamed.Policy = "cluster-b", strings.Repeat("a", 253)
		_, err := r.converge(restored)
		require.Contains(t, requireReason(t, eni.Conflict, err).Message, r.subnet+` from the cluster "cluster-a"`)
		_, err = r.converge(renamed)
		require.Contains(t, requireReason(t, eni.Conflict, err).Message, r.subnet+` from the policy "storage"`)
		require.Len(t, r.writes(), 3*2)

		renamed.SubnetID = r.AddSubnet(zone, "10.1.0.0/24")
		require.Equal(t, [][2]int{{0, 5}, {0, 4}}, r.positions(r.mustConverge(renamed).Attached))
	})
}

func TestInterfacesAreSpreadOverTheCardsWithinTheirLimits(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		p4d := r.AddInstance("p4d.24xlarge", r.subnet, r.group)
		require.Equal(t, [][2]int{{3, 14}, {2, 14}, {1, 14}, {0, 14}, {3, 13}}, r.positions(r.mustConverge(requestFor(p4d, 5)).Attached))

		r.AddInstanceType("uneven", 2, 1, 2)
		uneven := r.AddInstance("uneven", r.subnet, r.group)
		_, err := r.attachForeign(uneven, 2, 9)
		require.NoError(t, err)
		_, err = ensure(r.client, requestFor(uneven, 4))
		require.Equal(t, uneven.ID+" (uneven) has room for 3 of the 4 ENIs wanted, so none is added", requireReason(t, eni.InstanceLimit, err).Message)
		require.Len(t, r.writes(), 3*5)
		require.Equal(t, [][2]int{{2, 1}, {1, 0}, {0, 1}}, r.positions(r.mustConverge(requestFor(uneven, 3)).Attached))
	})
}

func TestInspectOnlyDescribes(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		attached := r.mustConverge(r.request(1)).Attached
		r.leaveUnattached(r.request(2))
		writes := len(r.writes())

		result, err := r.client.Inspect(t.Context(), r.request(4))
		require.NoError(t, err)
		require.Equal(t, eni.Result{Attached: attached}, result)
		_, err = r.client.Inspect(t.Context(), r.request(9))
		requireReason(t, eni.InstanceLimit, err)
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
