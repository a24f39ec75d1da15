// Package failover measures how long dispatch pauses when the leading planner goes.
package failover

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// BenchmarkFailover times from the signal to the leader until a change made just after it lands on a
// node, with TLS and tokens. It fails if the other replica leaves one query unanswered meanwhile.
func BenchmarkFailover(b *testing.B) {
	c := testenv.Start(b)
	c.Install()
	c.Apply(`{apiVersion: v1, kind: Node, metadata: {name: a, labels: {example.com/asked: "0"}}}`)
	c.ApplyPolicy(v1alpha1.KindLabelRule, "echo", `labels: [{key: example.com/echoed, valueExpression: 'node.labels["example.com/asked"]'}]`)
	leader, executor := c.StartServices("--warm-up=0")
	c.AwaitLabel("example.com/echoed", "0", "a")
	follower := c.StartPlanner("--executor="+executor.Address, "--warm-up=0")

	round := 0
	measure := func(end func(*testenv.Process) error) func(*testing.B) {
		return func(b *testing.B) {
			c := c.For(b)
			for b.Loop() {
				b.StopTimer()
				require.NoError(b, follower.WaitReady(b.Context()))
				metrics, err := leader.Metrics(b.Context())
				require.NoError(b, err)
				require.Contains(b, metrics, "\nnodemuster_leader 1\n", "the replica to be ended leads")
				queries := pb.NewPlannerServiceClient(c.Dial(follower))
				round++
				b.StartTimer()

				require.NoError(b, end(leader.Process))
				awaitEcho(b, c, queries, strconv.Itoa(round))

				b.StopTimer()
				require.NoError(b, leader.Restart(b.Context()))
				leader, follower = follower, leader
				b.StartTimer()
			}
		}
	}
	b.Run("stopped", measure((*testenv.Process).Stop))
	b.Run("killed", measure(func(p *testenv.Process) error { p.Kill(); return nil }))
}

func awaitEcho(b *testing.B, c *testenv.Cluster, queries pb.PlannerServiceClient, value string) {
	c.PatchNodes(fmt.Sprintf(`{"metadata": {"labels": {"example.com/asked": %q}}}`, value), "a")
	for began := time.Now(); c.Node("a").Labels["example.com/echoed"] != value; time.Sleep(20 * time.Millisecond) {
		require.Less(b, time.Since(began), testenv.Timeout, "dispatch has not resumed")
		_, err := queries.GetNode(b.Context(), &pb.GetNodeRequest{Name: "a"})
		require.NoError(b, err)
	}
}
