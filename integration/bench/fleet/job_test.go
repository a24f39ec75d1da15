package fleet

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/bench/mixed"
)

// BenchmarkJob runs the job, and then fails nodes at rest and during a rollout, and restarts the planner.
func BenchmarkJob(b *testing.B) {
	for _, size := range []int{100, 500, 5000} {
		for _, transport := range []string{"plain", "tls"} {
			b.Run(fmt.Sprintf("nodes=%d/%s", size, transport), func(b *testing.B) {
				s := newSite(b, size, 3)
				if transport == "tls" {
					s.Install()
				}
				s.runJob()
				s.failNodesAtRest()
				s.failNodesInARollout()
				s.restartPlanner()
			})
		}
	}
}

// BenchmarkManyRules runs the job under many rules, and then edits one that is on every node and one that is on none.
func BenchmarkManyRules(b *testing.B) {
	for _, count := range []int{50, 200} {
		b.Run(fmt.Sprintf("nodes=5000/rules=%d", count), func(b *testing.B) {
			s := newSite(b, 5000, count)
			s.runJob()
			s.awaitIdle()

			began := time.Now()
			s.Apply(roundRule(1))
			s.awaitRound(1)
			b.ReportMetric(time.Since(began).Seconds(), "edit-everywhere-s")
			s.awaitIdle()

			before, began := s.Requests(), time.Now()
			s.Apply(manifest("LabelRule", "rule-3", `when: size(gpus) > 0, labels: [{key: example.com/rule-3, valueExpression: string(0 + size(devices))}]`))
			s.Kubectl("wait", "--for=jsonpath={.status.observedGeneration}=2", "labelrule/rule-3")
			b.ReportMetric(time.Since(began).Seconds(), "edit-nowhere-s")
			require.Zero(b, s.Requests().Since(before).Writes("nodes", "nodes/status"))
			b.ReportMetric(peakMiB(b, s.planner), "planner-MiB")
		})
	}
}

// awaitIdle waits for two seconds with no write to a node or a status.
func (s *site) awaitIdle() {
	for busy := true; busy; {
		before := s.Requests()
		time.Sleep(2 * time.Second)
		busy = s.Requests().Since(before).Writes(written...) > 0
	}
}

var written = []string{"nodes", "nodes/status", "labelrules/status", "devicepools/status", "readinessrules/status"}

func (s *site) failNodesAtRest() {
	s.awaitIdle()
	var waits []time.Duration
	for i := range 200 {
		node := i * s.size / 200
		waits = append(waits, s.setHealthy(node, false))
		s.setHealthy(node, true)
		time.Sleep(20 * time.Millisecond)
	}
	reportPercentiles(s.b, "taint", waits)
}

// failNodesInARollout also times another client's reads meanwhile.
func (s *site) failNodesInARollout() {
	s.awaitIdle()
	s.Apply(roundRule(1))
	s.await(func() bool { return s.counts[nodeState{round: "1"}] > 0 })

	var taints, reads []time.Duration
	var meanwhile sync.WaitGroup
	rollout, end := context.WithCancel(s.b.Context())
	repeat := func(waits *[]time.Duration, measure func(i int) time.Duration) {
		meanwhile.Go(func() {
			for i := 0; i == 0 || rollout.Err() == nil; i++ {
				*waits = append(*waits, measure(i*37%s.size))
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	repeat(&taints, func(i int) time.Duration {
		defer s.setHealthy(i, true)
		return s.setHealthy(i, false)
	})
	repeat(&reads, func(i int) time.Duration {
		began := time.Now()
		_, err := s.Client.CoreV1().Nodes().Get(s.b.Context(), mixed.Name(i), metav1.GetOptions{})
		require.NoError(s.b, err)
		return time.Since(began)
	})
	s.awaitRound(1)
	end()
	meanwhile.Wait()
	reportPercentiles(s.b, "rollout-taint", taints)
	reportPercentiles(s.b, "rollout-read", reads)
}

// restartPlanner times from a kill until the new planner is in sync and has heard from every probe.
func (s *site) restartPlanner() {
	s.awaitIdle()
	before, began := s.Requests(), time.Now()
	require.NoError(s.b, s.planner.Restart(s.b.Context()))
	require.NoError(s.b, s.planner.WaitReady(s.b.Context()))
	s.b.ReportMetric(time.Since(began).Seconds(), "restart-s")
	s.awaitIdle()
	s.b.ReportMetric(float64(s.Requests().Since(before).Writes(written...)), "restart-writes")
}
