package eni_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

func TestOneInstancesFailureHoldsBackNoOther(t *testing.T) {
	onFakeClock(t, ec2fake.Config{Latency: 100 * time.Millisecond}, func(t *testing.T, r *rig) {
		var requests []eni.Request
		for range 24 {
			requests = append(requests, requestFor(r.AddInstance("m5.large", r.subnet, r.group), 1))
		}
		requests[0].Instance.ID, requests[1].SubnetID, requests[2].SecurityGroupIDs = "i-0", "subnet-0", []string{"sg-0"}
		r.Inject(func(call ec2fake.Call) ec2fake.Fault {
			if call.Params.Get("InstanceId") == requests[3].Instance.ID {
				return ec2fake.HangReply
			}
			return ec2fake.NoFault
		})
		var calls sync.WaitGroup
		began := time.Now()
		for i, request := range requests {
			calls.Go(func() {
				_, err := ensure(r.client, request)
				if assert.Equal(t, i < 4, err != nil, "%d: %v", i, err) && err == nil {
					assert.Less(t, time.Since(began), actionDeadline/4)
				}
			})
		}
		calls.Wait()
		describes := slices.DeleteFunc(r.Calls(), func(c ec2fake.Call) bool { return !strings.HasPrefix(c.Action, "Describe") })
		require.Len(t, describes, 5, "the instances, their ENIs, their type, and two subnets")
	})
}

func TestACallerThatGivesUpDoesNotFailItsBatch(t *testing.T) {
	onFakeClock(t, ec2fake.Config{Latency: 100 * time.Millisecond}, func(t *testing.T, r *rig) {
		var impatient sync.WaitGroup
		impatient.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			_, err := r.client.Inspect(ctx, r.request(0))
			assert.Error(t, err)
		})
		time.Sleep(time.Millisecond)
		_, err := r.client.Inspect(t.Context(), requestFor(r.AddInstance("m5.large", r.subnet), 0))
		require.NoError(t, err)
		require.Equal(t, 1, r.Count(ec2fake.DescribeInstances, ""))
		impatient.Wait()
	})
}

// One policy leaves the subnet out and the other names it, so only the executor can tell that it is the same.
func TestTwoPoliciesNeverShareASubnetWhileEC2Lags(t *testing.T) {
	for seed := range uint64(30) {
		onFakeClock(t, ec2fake.Config{Seed: seed, Lag: 12 * time.Second, Latency: 100 * time.Millisecond}, func(t *testing.T, r *rig) {
			first, second := r.request(2), r.request(2)
			second.Policy, second.SubnetID = "second", r.subnet
			var reasons []eni.Reason
			for range 12 {
				reasons = nil
				for _, request := range []eni.Request{first, second} {
					_, err := ensure(r.client, request)
					if failure, failed := errors.AsType[*eni.Error](err); failed {
						reasons = append(reasons, failure.Reason)
					}
				}
			}
			require.Equal(t, []eni.Reason{eni.Conflict}, reasons, "seed %d", seed)
			require.Len(t, r.AttachedTo(r.instance.ID), 1+2, "seed %d", seed)
		})
	}
}

func TestAnotherClustersENIsAreAConflictInAnySubnet(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		r.mustConverge(r.request(2))
		restored := r.request(2)
		restored.Cluster, restored.SubnetID = "cluster-b", r.AddSubnet(zone, "10.1.0.0/24")
		_, err := r.converge(restored)
		require.Contains(t, requireReason(t, eni.Conflict, err).Message, `from the cluster "cluster-a"`)
		require.Len(t, r.Interfaces(), 1+2)
	})
}
