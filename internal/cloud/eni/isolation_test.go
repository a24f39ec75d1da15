package eni_test

import (
	"context"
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
