package eni_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

// eachTokenRule runs a test under both readings of how EC2 compares the requests that share a token.
func eachTokenRule(t *testing.T, config ec2fake.Config, test func(*testing.T, *rig)) {
	for _, config.TokensIgnoreTags = range []bool{false, true} {
		onFakeClock(t, config, test)
	}
}

func TestACrashOrALostReplyAtAnyCallCreatesNothingTwice(t *testing.T) {
	for _, crash := range []bool{false, true} {
		for nth := range int32(4 + 3*2) {
			t.Run(fmt.Sprintf("crash %t at call %d", crash, nth), func(t *testing.T) {
				eachTokenRule(t, ec2fake.Config{Lag: 3 * time.Second, Latency: 100 * time.Millisecond, Seed: uint64(nth)}, func(t *testing.T, r *rig) {
					ctx, cancel := context.WithTimeout(t.Context(), actionDeadline)
					defer cancel()
					var describes, writes atomic.Int32
					r.Inject(func(call ec2fake.Call) ec2fake.Fault {
						// The first four describes are counted, and then the writes.
						counter, first := &writes, int32(4)
						if call.Action[:3] == "Des" {
							counter, first = &describes, 0
						}
						if first+counter.Add(1)-1 != nth || first == 0 && nth >= 4 {
							return ec2fake.NoFault
						}
						if crash {
							cancel()
						}
						return ec2fake.LoseReply
					})
					_, _ = r.client.Ensure(ctx, r.request(2))
					r.restart()
					require.Len(t, r.mustConverge(r.request(2)).Attached, 2)
					r.requireExactly(2)
					require.Equal(t, 2, r.Count(ec2fake.AttachNetworkInterface, ""))
					require.Zero(t, r.Count(ec2fake.DeleteNetworkInterface, ""))
				})
			})
		}
	}
}

func TestReplicasThatRaceAttachEachInterfaceOnce(t *testing.T) {
	eachTokenRule(t, ec2fake.Config{Lag: 3 * time.Second, Latency: 100 * time.Millisecond}, func(t *testing.T, r *rig) {
		var replicas sync.WaitGroup
		results, errs := make([]eni.Result, 3), make([]error, 3)
		for i := range results {
			replica := *r
			replica.restart()
			replicas.Go(func() { results[i], errs[i] = replica.converge(r.request(7)) })
			time.Sleep(30 * time.Millisecond)
		}
		replicas.Wait()
		require.Equal(t, make([]error, 3), errs)
		require.Equal(t, []eni.Result{results[0], results[0], results[0]}, results)
		r.requireExactly(7)
	})
}

func TestTheCNIMayWinADeviceIndexOrTheLastRoom(t *testing.T) {
	for instanceType, want := range map[string][][2]int{"m5.4xlarge": {{0, 6}}, "pair": nil} {
		onFakeClock(t, ec2fake.Config{Lag: time.Second}, func(t *testing.T, r *rig) {
			r.AddInstanceType("pair", 2)
			instance := r.AddInstance(instanceType, r.subnet, r.group)
			race := sync.OnceFunc(func() { _, _ = r.attachForeign(instance, 0, 7) })
			r.Inject(func(call ec2fake.Call) ec2fake.Fault {
				if call.Action == ec2fake.AttachNetworkInterface {
					race()
				}
				return ec2fake.NoFault
			})
			result, err := r.converge(requestFor(instance, 1))
			require.Equal(t, want, r.positions(result.Attached))
			if want == nil {
				requireReason(t, eni.InstanceLimit, err)
			} else {
				require.NoError(t, err)
			}
			r.requireExactly(len(want))
		})
	}
}

func TestADetachedInterfaceIsAttachedAgainAndAMovedOneIsReplaced(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		before := r.mustConverge(r.request(2)).Attached
		other := r.AddInstance("m5.large", r.subnet)
		r.Detach(before[0].ID)
		r.Detach(before[1].ID)
		require.NoError(t, r.Attach(before[1].ID, other.ID, 0, 1))
		after := r.mustConverge(r.request(2)).Attached
		require.Equal(t, before[0], after[0])
		require.NotEqual(t, before[1].ID, after[1].ID)
		require.False(t, r.AttachedTo(other.ID)[1].Attachment.DeleteOnTermination)
	})
}

func TestATerminatedInstancesUnattachedInterfacesAreDeleted(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		r.leaveUnattached(r.request(2))
		r.SetState(r.instance.ID, "terminated")
		_, err := ensure(r.client, r.request(2))
		requireReason(t, eni.InstanceGone, err)
		require.Empty(t, r.Interfaces())
	})
}
