package fleet

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// BenchmarkJob runs the job, and then fails nodes at rest and during a rollout, and restarts the planner.
func BenchmarkJob(b *testing.B) {
	for _, size := range []int{100, 500, 5000} {
		for _, transport := range []string{"tls", "tls-varied", "plain"} {
			b.Run(fmt.Sprintf("nodes=%d/%s", size, transport), func(b *testing.B) {
				f := newFixture(b, size, 3)
				if f.varied = transport == "tls-varied"; transport != "plain" {
					f.Install()
				}
				f.runJob()
				f.failNodesAtRest()
				f.failNodesInARollout()
				f.restartPlanner()
			})
		}
	}
}

// BenchmarkRest leaves a fleet alone for longer than a token's review is cached.
func BenchmarkRest(b *testing.B) {
	const rest = 7 * time.Minute
	f := newFixture(b, 5000, 3)
	f.Install()
	f.runJob()
	f.awaitIdle()
	requests, cpu := f.Requests(), cpuSeconds(b, f.planner)
	time.Sleep(rest)
	b.ReportMetric(float64(requestsBesidesLeases(f.Requests().Since(requests)))/rest.Seconds(), "rest-requests/s")
	b.ReportMetric(100*(cpuSeconds(b, f.planner)-cpu)/rest.Seconds(), "rest-cpu-%")
	b.ReportMetric(peakMiB(b, f.planner), "rest-planner-MiB")
}

// BenchmarkManyRules runs the job under many rules, and then edits one that is on every node and one that is on none.
func BenchmarkManyRules(b *testing.B) {
	for _, count := range []int{50, 200} {
		b.Run(fmt.Sprintf("nodes=5000/rules=%d", count), func(b *testing.B) {
			f := newFixture(b, 5000, count)
			f.runJob()
			f.awaitIdle()

			began := time.Now()
			f.Apply(roundRule(1))
			f.awaitRound(1)
			b.ReportMetric(time.Since(began).Seconds(), "edit-everywhere-s")
			f.awaitIdle()

			before, began := f.Requests(), time.Now()
			f.Apply(testenv.Manifest(v1alpha1.KindLabelRule, "rule-3", `when: size(gpus) > 0, labels: [{key: example.com/rule-3, valueExpression: string(0 + size(devices))}]`))
			f.Kubectl("wait", "--for=jsonpath={.status.observedGeneration}=2", "labelrule/rule-3")
			b.ReportMetric(time.Since(began).Seconds(), "edit-nowhere-s")
			require.Zero(b, f.Requests().Since(before).Writes("nodes", "nodes/status"))
			b.ReportMetric(peakMiB(b, f.planner), "planner-MiB")
		})
	}
}

// awaitIdle waits for two seconds with no write to a node or a status.
func (f *fixture) awaitIdle() {
	for busy := true; busy; {
		before := f.Requests()
		time.Sleep(2 * time.Second)
		busy = f.Requests().Since(before).Writes(written...) > 0
	}
}

var written = []string{"nodes", "nodes/status", "labelrules/status", "devicepools/status", "readinessrules/status"}

func (f *fixture) failNodesAtRest() {
	f.awaitIdle()
	var waits []time.Duration
	for i := range 200 {
		node := i * f.size / 200
		waits = append(waits, f.setHealthy(node, false))
		f.setHealthy(node, true)
		time.Sleep(20 * time.Millisecond)
	}
	reportPercentiles(f.b, "taint", waits)
}

// failNodesInARollout also times another client's reads meanwhile.
func (f *fixture) failNodesInARollout() {
	f.awaitIdle()
	f.Apply(roundRule(1))
	f.await(func() bool { return f.counts[nodeState{round: "1"}] > 0 })

	var taints, reads []time.Duration
	var meanwhile sync.WaitGroup
	rollout, end := context.WithCancel(f.b.Context())
	repeat := func(waits *[]time.Duration, measure func(i int) time.Duration) {
		meanwhile.Go(func() {
			for i := 0; i == 0 || rollout.Err() == nil; i++ {
				*waits = append(*waits, measure(i*37%f.size))
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	repeat(&taints, func(i int) time.Duration {
		defer f.setHealthy(i, true)
		return f.setHealthy(i, false)
	})
	repeat(&reads, func(i int) time.Duration {
		began := time.Now()
		f.Node(mixed.Name(i))
		return time.Since(began)
	})
	f.awaitRound(1)
	end()
	meanwhile.Wait()
	reportPercentiles(f.b, "rollout-taint", taints)
	reportPercentiles(f.b, "rollout-read", reads)
}

// restartPlanner times from a kill until the new planner is in sync and has heard from every probe.
func (f *fixture) restartPlanner() {
	f.awaitIdle()
	before, began := f.Requests(), time.Now()
	require.NoError(f.b, f.planner.Restart(f.b.Context()))
	require.NoError(f.b, f.planner.WaitReady(f.b.Context()))
	f.b.ReportMetric(time.Since(began).Seconds(), "restart-s")
	f.awaitIdle()
	f.b.ReportMetric(float64(f.Requests().Since(before).Writes(written...)), "restart-writes")
}
