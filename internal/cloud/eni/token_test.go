package eni_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

func TestATokenWhoseInterfaceWasDeletedIsPassedOver(t *testing.T) {
	eachTokenRule(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		for generation := range 4 {
			n := r.mustConverge(r.request(1)).Attached[0]
			r.requireExactly(1)
			require.Equal(t, fmt.Sprint(generation), r.own()[0].Tags[eni.TagGeneration])
			r.Detach(n.ID)
			require.NoError(t, r.Delete(n.ID))
			r.restart()
		}
	})
}

// The first ENI is attached, and stays hidden for longer than a used token is waited for. Meanwhile a better device
// index falls free, so only the generation rule stands between the second ENI and the instance.
func TestAHiddenInterfaceIsNotTakenForADeletedOne(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		foreign, err := r.attachForeign(r.instance, 0, 7)
		require.NoError(t, err)
		first := r.mustConverge(r.request(1))
		r.Detach(foreign.ID)
		r.Hide(first.Attached[0].ID, eni.DefaultSettle-time.Second)
		r.restart()
		require.Equal(t, first, r.mustConverge(r.request(1)))
		r.requireExactly(1)
		require.Equal(t, 1, r.Count(ec2fake.DeleteNetworkInterface, ""), "the spare was created, and deleted")
	})
}

func TestTheDeviceIndexHoldsWhenTokensDoNot(t *testing.T) {
	onFakeClock(t, ec2fake.Config{TokenLifetime: time.Nanosecond}, func(t *testing.T, r *rig) {
		first := r.mustConverge(r.request(1))
		r.Hide(first.Attached[0].ID, 2*time.Minute)
		r.restart()
		require.Equal(t, first, r.mustConverge(r.request(1)))
		r.requireExactly(1)
	})
}

func TestAnEditReplacesOnlyUnattachedInterfaces(t *testing.T) {
	eachTokenRule(t, ec2fake.Config{Lag: time.Second}, func(t *testing.T, r *rig) {
		r.mustConverge(r.request(1))
		r.leaveUnattached(r.request(4))
		edited := r.request(2)
		edited.SubnetID = r.AddSubnet(zone, "10.1.0.0/24")
		attached := r.mustConverge(edited).Attached
		require.Equal(t, []string{"10.0.0.0/16", "10.1.0.0/24"}, []string{attached[0].Address.Masked().String(), attached[1].Address.Masked().String()})
		r.requireExactly(2)
	})
}

func TestAnAttachedInterfaceWhoseTagsDoNotShowIsNotPassedOver(t *testing.T) {
	onFakeClock(t, ec2fake.Config{TokenLifetime: time.Nanosecond}, func(t *testing.T, r *rig) {
		r.leaveUnattached(r.request(1))
		tagged := r.own()[0]
		require.NoError(t, r.Delete(tagged.ID))
		untagged, err := r.Create(ec2fake.Interface{SubnetID: r.subnet, Description: tagged.Description})
		require.NoError(t, err)
		require.NoError(t, r.Attach(untagged.ID, r.instance.ID, 0, 7))
		_, err = ensure(r.client, r.request(1))
		require.Equal(t, untagged.ID+" is attached, but EC2 does not show its tags", requireReason(t, eni.NotYetConsistent, err).Message)
		require.Empty(t, r.own())
	})
}
