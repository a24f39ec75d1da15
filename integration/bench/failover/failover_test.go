// Package failover measures how long dispatch pauses when the leading planner goes.
package failover

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

// BenchmarkFailover times from the signal to the leader until a change made just after it lands on a
// node, with TLS and tokens. It fails if the other replica leaves one query unanswered meanwhile.
func BenchmarkFailover(b *testing.B) {
	c := clustertest.Start(b)
	c.Install()
	c.Apply(`{apiVersion: v1, kind: Node, metadata: {name: a, labels: {example.com/asked: "0"}}}`)
	c.Apply(`{apiVersion: nodemuster.io/v1alpha1, kind: LabelRule, metadata: {name: echo},
		spec: {labels: [{key: example.com/echoed, valueExpression: 'node.labels["example.com/asked"]'}]}}`)
	flags := []string{"--executor=" + c.StartExecutor().Address, "--warm-up=0"}
	leader := c.StartPlanner(flags...)
	c.Kubectl("wait", "node/a", `--for=jsonpath={.metadata.labels.example\.com/echoed}=0`)
	follower := c.StartPlanner(flags...)

	round := 0
	measure := func(end func(*testenv.Process) error) func(*testing.B) {
		return func(b *testing.B) {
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

func awaitEcho(b *testing.B, c *clustertest.Cluster, queries pb.PlannerServiceClient, value string) {
	nodes := c.Client.CoreV1().Nodes()
	node, err := nodes.Patch(b.Context(), "a", types.MergePatchType,
		fmt.Appendf(nil, `{"metadata": {"labels": {"example.com/asked": %q}}}`, value), metav1.PatchOptions{})
	require.NoError(b, err)
	for began := time.Now(); node.Labels["example.com/echoed"] != value; time.Sleep(20 * time.Millisecond) {
		require.Less(b, time.Since(began), time.Minute, "dispatch has not resumed")
		_, err = queries.GetNode(b.Context(), &pb.GetNodeRequest{Name: "a"})
		require.NoError(b, err)
		node, err = nodes.Get(b.Context(), "a", metav1.GetOptions{})
		require.NoError(b, err)
	}
}
