// Package enis measures attaching ENIs, with the real binaries, a real API server and a fake EC2 on loopback.
package enis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
)

const (
	nodeCount, enisEach = 500, 4
	// The bystander is a node in service whose gate closes and opens while the others get their ENIs.
	bystander, bystanderTaint, healthy = "bystander", "example.com/unhealthy", "example.com/Healthy"
)

// BenchmarkAttachENIs applies the storage client example to 500 nodes, and times from there until each has published
// its four ENIs. x-limit is that time over the least that the rate limit allows. At 5 writes a second it takes seven
// minutes, and at 20 it takes two.
func BenchmarkAttachENIs(b *testing.B) {
	for _, rate := range []float64{5, 20} {
		b.Run(fmt.Sprint("writes=", rate), func(b *testing.B) {
			for b.Loop() {
				rollOut(b, ec2fake.Limit{Burst: 100, PerSecond: rate})
			}
		})
	}
}

func rollOut(b *testing.B, writes ec2fake.Limit) {
	b.StopTimer()
	ec2 := ec2fake.New(ec2fake.Config{Latency: 200 * time.Millisecond, Lag: time.Second, Writes: writes, Describes: ec2fake.Limit{Burst: 100, PerSecond: 20}})
	ec2.Listen(b)
	c, subnet := testenv.Start(b), ec2.AddSubnet("us-east-1a", "10.0.0.0/16")
	planner := c.StartPlanner("--aws", "--executor="+c.StartExecutor("--aws").Address)
	probes := testenv.SimulateProbes(b, planner.Address, testenv.Insecure)

	// reported has how many ENIs each instance's probe has reported. A Node is named after its instance.
	reported := map[string]int{}
	for range nodeCount {
		instance := ec2.AddInstance("m5.4xlarge", subnet)
		reported[instance.ID] = 0
		c.CreateNodes(corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"example.com/storage-client": "true"}},
			Spec:       corev1.NodeSpec{ProviderID: instance.ProviderID()},
		}, instance.ID)
	}
	report := func() {
		for id, count := range reported {
			if now := len(ec2.AttachedTo(id)); now != count {
				reported[id] = now
				require.NoError(b, probes.Set(id, ec2.Inventory(id, 0)))
			}
		}
	}
	report()
	gate := newGate(c)
	c.CatchUp(planner)
	for range 10 {
		gate.flip()
	}
	gate.report(b, "at-rest")

	b.StartTimer()
	began := time.Now()
	c.ApplyExamples("nics-storage-client")
	for !finished(c, v1alpha1.KindNICPolicy) || !finished(c, v1alpha1.KindDevicePool) {
		require.Less(b, time.Since(began), 20*time.Minute)
		report()
		gate.flip()
		time.Sleep(500 * time.Millisecond)
	}
	b.ReportMetric(time.Since(began).Seconds()*writes.PerSecond/float64(nodeCount*enisEach-writes.Burst), "x-limit")
	gate.report(b, "meanwhile")

	require.Len(b, ec2.Interfaces(), nodeCount*(1+enisEach))
	var describes, throttled float64
	for _, call := range ec2.Calls() {
		if strings.HasPrefix(call.Action, "Describe") {
			describes++
		} else if call.Code == "RequestLimitExceeded" {
			throttled++
		}
	}
	b.ReportMetric(describes/time.Since(began).Seconds(), "describes/s")
	b.ReportMetric(throttled, "throttled-writes")
}

func finished(c *testenv.Cluster, kind v1alpha1.Kind) bool {
	converged, _, _ := unstructured.NestedInt64(c.Policies(kind).Get("storage-client").Object, "status", "nodes", "converged")
	return converged == nodeCount
}

// gate times the bystander's taint, from the change of its condition.
type gate struct {
	cluster         *testenv.Cluster
	closes, reopens []time.Duration
}

func newGate(c *testenv.Cluster) *gate {
	c.CreateReadyNode(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"example.com/bystander": "true"}}}, bystander)
	c.SetNodeCondition(healthy, corev1.ConditionTrue, bystander)
	c.ApplyPolicy(v1alpha1.KindReadinessRule, bystander, fmt.Sprintf(`nodeSelector: {matchLabels: {example.com/bystander: "true"}},
		enforcementMode: continuous, conditions: [{type: %s, requiredStatus: "True"}], taint: {key: %s, effect: NoSchedule}`, healthy, bystanderTaint))
	return &gate{cluster: c}
}

func (g *gate) flip() {
	await := func(status corev1.ConditionStatus) time.Duration {
		began := time.Now()
		g.cluster.SetNodeCondition(healthy, status, bystander)
		g.cluster.AwaitTaint(bystanderTaint, status == corev1.ConditionFalse, bystander)
		return time.Since(began)
	}
	g.closes = append(g.closes, await(corev1.ConditionFalse))
	g.reopens = append(g.reopens, await(corev1.ConditionTrue))
}

// report gives the times since the last report. They are polled for, so each may be up to 25 ms too long.
func (g *gate) report(b *testing.B, when string) {
	for name, times := range map[string][]time.Duration{"close": g.closes, "reopen": g.reopens} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, "ms/"+name+"-median-"+when)
		b.ReportMetric(times[len(times)*9/10].Seconds()*1000, "ms/"+name+"-p90-"+when)
		b.ReportMetric(times[len(times)-1].Seconds()*1000, "ms/"+name+"-max-"+when)
	}
	g.closes, g.reopens = nil, nil
}
