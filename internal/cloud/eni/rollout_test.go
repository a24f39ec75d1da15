package eni_test

import (
	"context"
	"flag"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

var rolloutNodes = flag.Int("nodes", 100, "how many nodes the rollouts on the fake clock have")

// rollout gives four ENIs to each node of a fleet, with the planner's retries and its limit on actions in flight.
// Meanwhile a neighbour, such as the CNI, creates an ENI every four seconds and never retries.
type rollout struct {
	nodes, replicas, inFlight int
	writes                    ec2fake.Limit
	lag                       time.Duration
}

// usualWrites is the bucket that AWS gives each of the writes.
var usualWrites = ec2fake.Limit{Burst: 100, PerSecond: 5}

type rolloutCost struct {
	// ratio is the time taken over the least that the bucket allows for the ENIs that were created.
	seconds, ratio, describesPerSecond float64
	// These are the shares of our writes, and of the neighbour's, that EC2 throttled.
	throttled, neighbourThrottled float64
}

func (o rollout) run(t testing.TB) rolloutCost {
	r := newRig(t, ec2fake.Config{Latency: 200 * time.Millisecond, Lag: o.lag, Writes: o.writes, Describes: ec2fake.Limit{Burst: 100, PerSecond: 20}})
	var clients []*eni.Client
	for range o.replicas {
		clients = append(clients, eni.New(r.AWSConfig(), eni.Options{}))
	}
	var nodes sync.WaitGroup
	slots, began, stopNeighbour := make(chan struct{}, o.inFlight), time.Now(), r.startNeighbour()
	for node := range o.nodes {
		request := requestFor(r.AddInstance("m5.4xlarge", r.subnet, r.group), 4)
		nodes.Go(func() {
			for attempt := node; ; attempt++ {
				slots <- struct{}{}
				_, err := ensure(clients[attempt%o.replicas], request)
				<-slots
				wait, again := retryAfter(err)
				if !again || time.Since(began) > time.Hour {
					assert.NoError(t, err)
					return
				}
				time.Sleep(wait)
			}
		})
	}
	nodes.Wait()
	cost := rolloutCost{seconds: time.Since(began).Seconds()}
	cost.neighbourThrottled = stopNeighbour()
	r.requireExactly(4 * o.nodes)

	writes := r.writes()
	cost.ratio = cost.seconds * o.writes.PerSecond / float64(r.Count(ec2fake.CreateNetworkInterface, "")-o.writes.Burst)
	cost.describesPerSecond = float64(len(r.Calls())-len(writes)) / cost.seconds
	for _, call := range writes {
		if call.Code == "RequestLimitExceeded" {
			cost.throttled += 1 / float64(len(writes))
		}
	}
	return cost
}

// startNeighbour returns a function that stops the neighbour, and returns the share of its calls that failed.
func (r *rig) startNeighbour() func() float64 {
	client := ec2.NewFromConfig(r.AWSConfig(), func(o *ec2.Options) { o.Retryer = aws.NopRetryer{} })
	stop, share := make(chan struct{}), make(chan float64)
	go func() {
		for sent, failed := 1.0, 0.0; ; sent++ {
			if _, err := client.CreateNetworkInterface(context.Background(), &ec2.CreateNetworkInterfaceInput{SubnetId: &r.subnet}); err != nil {
				failed++
			}
			select {
			case <-time.After(4 * time.Second):
			case <-stop:
				share <- failed / sent
				return
			}
		}
	}()
	return func() float64 { close(stop); return <-share }
}

// The clock is fake, so the speed of the machine plays no part.
func TestARolloutKeepsPaceWithTheRateLimitAndLeavesRoomForOthers(t *testing.T) {
	for _, o := range []rollout{{*rolloutNodes, 1, 64, usualWrites, 0}, {*rolloutNodes, 2, 256, usualWrites, 2 * time.Second}} {
		synctest.Test(t, func(t *testing.T) {
			cost := o.run(t)
			t.Logf("%+v: %+v", o, cost)
			// The first and last seconds weigh more in a small fleet, so the bound is looser than the benchmark's 1.25.
			require.Less(t, cost.ratio, 1.5)
			require.Less(t, cost.throttled, 0.1)
			require.Less(t, cost.neighbourThrottled, 0.5)
			require.Less(t, cost.describesPerSecond, 12*float64(o.replicas))
		})
	}
}
