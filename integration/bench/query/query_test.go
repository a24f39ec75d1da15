package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

const wanted = "size(gpus) == 8 && size(nics.filter(n, n.nic.rdmaPorts.exists(p, p.active && p.rateGbps >= 400))) >= 8"

// BenchmarkQueries reports the median time of each call and command, in milliseconds.
func BenchmarkQueries(b *testing.B) {
	for _, size := range []int{50, 5000, 20000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			f := newFixture(b, size)
			for b.Loop() {
				f.measureCalls(b)
				f.measureCommands(b)
				if size <= 5000 { // Past that, giving 100 watchers their snapshots takes minutes.
					f.measureWatchers(b)
				}
			}
		})
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func measure(b *testing.B, name string, runs int, work func(run int)) {
	var times []time.Duration
	for run := range runs {
		began := time.Now()
		work(run)
		times = append(times, time.Since(began))
	}
	b.ReportMetric(median(times), "ms/"+name)
}

func (f *fixture) measureCalls(b *testing.B) {
	measure(b, "GetNode", 201, func(run int) {
		_, err := f.client.GetNode(b.Context(), &pb.GetNodeRequest{Name: mixed.Name(2 * run % f.size)})
		require.NoError(b, err)
	})
	measure(b, "FindNodes", 21, func(run int) {
		// Each expression is new to the planner, so that compiling it counts.
		found, err := f.client.FindNodes(b.Context(), &pb.FindNodesRequest{Where: wanted + strings.Repeat(" ", run), Count: 16, Same: "example.com/block"})
		require.NoError(b, err)
		require.Len(b, found.GetNodes(), 16)
	})
	for name, view := range map[string]pb.View{"ListNodes": pb.View_VIEW_FULL, "ListNodes-basic": pb.View_VIEW_BASIC} {
		measure(b, name, 5, func(int) {
			listed := 0
			for request := (&pb.ListNodesRequest{View: view}); listed < f.size; {
				page, err := f.client.ListNodes(b.Context(), request)
				require.NoError(b, err)
				listed, request.PageToken = listed+len(page.GetNodes()), page.GetNextPageToken()
			}
		})
	}
	request := &pb.PlanRequest{}
	for _, document := range strings.Split(twentyRules(), "---\n")[1:] {
		object := &structpb.Struct{}
		require.NoError(b, yaml.Unmarshal([]byte(document), object))
		request.Policies = append(request.Policies, object)
	}
	measure(b, "Plan", 3, func(int) {
		plan, err := f.client.Plan(b.Context(), request)
		require.NoError(b, err)
		require.EqualValues(b, f.size, plan.GetNodes().GetChanging())
	})
}

func (f *fixture) measureCommands(b *testing.B) {
	muster := func(args ...string) string {
		return f.Muster(append(args, "--insecure", "--planner="+f.planner.Address)...)
	}
	rules := f.WriteFile("rules-*.yaml", twentyRules())
	var listing string
	measure(b, "kubectl-get-nodes-json", 1, func(int) { f.Kubectl("get", "nodes", "-o", "json") })
	measure(b, "muster-nodes-json", 1, func(int) { listing = muster("nodes", "-o", "json") })
	measure(b, "muster-nodes", 3, func(int) { muster("nodes") })
	measure(b, "muster-explain", 5, func(int) { muster("explain", mixed.Name(0)) })
	measure(b, "muster-find", 5, func(int) { muster("find", "--where", wanted, "--count=16") })
	measure(b, "muster-plan", 3, func(int) { muster("plan", "-f", rules) })
	snapshot := f.WriteFile("fleet-*.json", listing)
	measure(b, "muster-plan-snapshot", 1, func(int) { f.Muster("plan", "-f", rules, "--snapshot", snapshot) })
}

// measureWatchers times a condition to its taint, in alternate rounds with no watcher and with 100.
func (f *fixture) measureWatchers(b *testing.B) {
	nodes, name := f.Client.CoreV1().Nodes(), mixed.Name(0)
	changes, err := nodes.Watch(b.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	require.NoError(b, err)
	defer changes.Stop()
	flip := func(status corev1.ConditionStatus) time.Duration {
		time.Sleep(120 * time.Millisecond)
		began := time.Now()
		f.SetNodeCondition(mixed.Healthy, status, name)
		for change := range changes.ResultChan() {
			if testenv.HasTaint(change.Object.(*corev1.Node), "example.com/unhealthy") == (status == corev1.ConditionFalse) {
				return time.Since(began)
			}
		}
		b.Fatal("the watch ended")
		return 0
	}
	times := map[int][]time.Duration{}
	for _, watchers := range slices.Repeat([]int{0, 100, 100, 0}, 3) {
		stop := f.watch(b, watchers)
		for range 10 {
			times[watchers] = append(times[watchers], flip(corev1.ConditionFalse))
			flip(corev1.ConditionTrue)
		}
		stop()
	}
	b.ReportMetric(median(times[0]), "ms/taint")
	b.ReportMetric(median(times[100]), "ms/taint-with-100-watchers")
}

// watch returns once every watcher, each on a connection of its own, is in sync.
func (f *fixture) watch(b *testing.B, watchers int) (stop func()) {
	var reading sync.WaitGroup
	ctx, cancel := context.WithCancel(b.Context())
	for range watchers {
		stream, err := pb.NewPlannerServiceClient(f.Dial(f.planner)).WatchNodes(ctx, &pb.WatchNodesRequest{View: pb.View_VIEW_BASIC})
		require.NoError(b, err)
		for event := (&pb.WatchNodesResponse{}); event.GetEvent() != pb.WatchNodesResponse_EVENT_IN_SYNC; {
			require.NoError(b, stream.RecvMsg(event))
		}
		reading.Go(func() {
			for _, err := stream.Recv(); err == nil; {
				_, err = stream.Recv()
			}
		})
	}
	return func() { cancel(); reading.Wait() }
}
