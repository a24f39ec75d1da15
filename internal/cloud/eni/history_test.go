package eni_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

var histories = flag.Int("histories", 60, "how many random histories to play")

// A seed fixes the account and the events. The order of goroutines and the client's jitter still vary from run to run.
func TestGuaranteesHoldThroughRandomHistories(t *testing.T) {
	for seed := range uint64(*histories) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			config := ec2fake.Config{
				Seed: seed, Latency: pick(random, 10*time.Millisecond, 300*time.Millisecond, 2*time.Second),
				Lag: pick(random, 0, 2*time.Second, 25*time.Second), TokensIgnoreTags: pick(random, false, true), PageSize: pick(random, 0, 3),
			}
			if config.Latency > time.Second {
				config.PageSize = 0 // Listing the ENIs would take longer than a call's deadline.
			}
			// Either guard must hold alone. With tokens that fail, nothing frees a device index.
			tokensFail := seed%4 == 3
			if tokensFail {
				config.TokenLifetime, config.Lag = time.Second, pick(random, config.Lag, time.Minute)
			}
			onFakeClock(t, config, func(_ *testing.T, r *rig) { newHistory(r, random, tokensFail).play(config) })
		})
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// history is three replicas at work on one instance, for two policies and for another cluster, beside a CNI.
type history struct {
	*rig
	random     *rand.Rand
	tokensFail bool
	replicas   []*eni.Client
	requests   []eni.Request
	subnets    []string
	running    sync.WaitGroup
}

func newHistory(r *rig, random *rand.Rand, tokensFail bool) *history {
	h := &history{rig: r, random: random, tokensFail: tokensFail, subnets: []string{"", r.AddSubnet(zone, "10.1.0.0/24")}}
	r.AddInstanceType("two-cards", 4, 3)
	r.instance = r.AddInstance(pick(random, "m5.4xlarge", "two-cards"), r.subnet, r.group)
	h.requests = []eni.Request{r.request(1 + random.IntN(3)), r.request(1), r.request(1)}
	h.requests[1].Policy, h.requests[2].Cluster = "second", "cluster-b"
	h.requests[1].SubnetID, h.requests[2].SubnetID = r.AddSubnet(zone, "10.2.0.0/24"), r.AddSubnet(zone, "10.3.0.0/24")
	// The other cluster's ENIs stop ours on the same instance, so in most histories it has an instance of its own.
	if random.IntN(4) > 0 {
		h.requests[2].Instance.ID = r.AddInstance("m5.4xlarge", r.subnet, r.group).ID
	}
	// These hold the first choices of device index. When one is freed, processes disagree about where to attach.
	for _, at := range [][2]int{{0, 7}, {0, 6}, {1, 2}} {
		_, _ = r.attachForeign(r.instance, at[0], at[1])
	}
	for range 3 {
		h.replicas = append(h.replicas, eni.New(r.AWSConfig(), eni.Options{}))
	}
	return h
}

func (h *history) attached(request eni.Request) (ids []string) {
	for _, n := range h.AttachedTo(request.Instance.ID) {
		if n.Tags[eni.TagCluster] == request.Cluster && n.Tags[eni.TagPolicy] == request.Policy {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

func (h *history) checkCounts() {
	for _, request := range h.requests {
		assert.LessOrEqual(h.t, len(h.attached(request)), request.Count, "%s of %s", request.Policy, request.Cluster)
	}
}

func (h *history) play(config ec2fake.Config) {
	var mu sync.Mutex
	faults := rand.New(rand.NewPCG(config.Seed, 2))
	h.Inject(func(ec2fake.Call) ec2fake.Fault {
		h.checkCounts()
		mu.Lock()
		defer mu.Unlock()
		if faults.IntN(8) > 0 {
			return ec2fake.NoFault
		}
		return pick(faults, ec2fake.Throttle, ec2fake.FailInternally, ec2fake.LoseRequest, ec2fake.LoseReply, ec2fake.HangReply)
	})
	for range 40 {
		h.event()
		time.Sleep(pick(h.random, 0, 50*time.Millisecond, time.Second, 6*time.Second))
		h.checkCounts()
	}
	h.running.Wait()
	time.Sleep(config.Lag + config.Latency)
	h.Inject(nil)
	h.checkCounts()
	h.checkTheEnd(config)
}

// checkTheEnd finishes the first policy, takes the second for deleted, and expects no trace of the faults.
func (h *history) checkTheEnd(config ec2fake.Config) {
	t, request := h.t, h.requests[0]
	h.client = h.replicas[0]
	theirs := slices.DeleteFunc(h.Interfaces(), func(n ec2fake.Interface) bool { return n.Tags[eni.TagCluster] == cluster })

	result, err := h.converge(request)
	switch other := h.requests[2]; {
	case err == nil:
		require.Len(t, result.Attached, request.Count)
	case other.Instance == request.Instance && len(h.attached(other)) > 0:
		requireReason(t, eni.Conflict, err)
	default:
		requireReason(t, eni.InstanceLimit, err)
		require.Greater(t, len(h.AttachedTo(h.instance.ID))+request.Count-len(result.Attached), 7, "the rest do not fit")
	}
	var reported []string
	for _, n := range result.Attached {
		reported = append(reported, n.ID)
	}
	require.ElementsMatch(t, h.attached(request), reported)

	time.Sleep(eni.DefaultGrace + config.Lag)
	h.sweep(eni.SweepRequest{})
	h.checkCounts()
	h.requireExactly(len(reported) + len(h.attached(h.requests[1])))
	require.Subset(t, h.Interfaces(), theirs)
	for _, call := range h.writes() {
		keys := call.Needs[0].Context
		require.NotEmpty(t, keys["aws:RequestTag/"+eni.TagCluster]+keys["aws:ResourceTag/"+eni.TagCluster], "%s on another's ENI", call.Action)
	}
}

func (h *history) event() {
	replica := h.random.IntN(len(h.replicas))
	client := h.replicas[replica]
	switch n := h.random.IntN(20); {
	case n < 10:
		request := h.requests[pick(h.random, 0, 0, 0, 1, 2)]
		request.SubnetID = cmp.Or(request.SubnetID, pick(h.random, h.subnets...))
		// A crash is a call that ends with no warning.
		lifetime := pick(h.random, actionDeadline, time.Duration(h.random.Int64N(int64(3*time.Second))))
		h.running.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), actionDeadline)
			defer time.AfterFunc(lifetime, cancel).Stop()
			defer cancel()
			_, _ = client.Ensure(ctx, request)
		})
	case n < 12:
		h.replicas[replica] = eni.New(h.AWSConfig(), eni.Options{})
	case n < 14:
		// So short a grace makes Sweep delete ENIs from under Ensure.
		request := eni.SweepRequest{Cluster: cluster, Grace: pick(h.random, time.Nanosecond, 0)}
		h.running.Go(func() { _, _ = client.Sweep(context.Background(), request) })
	case n < 16:
		_, _ = h.attachForeign(h.instance, 0, pick(h.random, 1, 2, 3, 6, 7))
	case !h.tokensFail:
		// The CNI frees an ENI, or a person detaches one of ours and perhaps deletes it.
		if victim := pick(h.random, h.AttachedTo(h.instance.ID)...); victim.Attachment.DeviceIndex > 0 && (victim.Tags == nil || n == 19) {
			h.Detach(victim.ID)
			if pick(h.random, false, true) {
				_ = h.Delete(victim.ID)
			}
		}
	}
}
