package query

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// measureWatchers times a condition to its taint, with 100 watchers and, before and after that, with none.
func (f *fixture) measureWatchers(b *testing.B) {
	alone := f.closeAndOpen(b, 10)
	stop := f.watch(b, 100)
	watched := f.closeAndOpen(b, 20)
	stop()
	alone = append(alone, f.closeAndOpen(b, 10)...)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(alone), "ms")
	b.ReportMetric(median(watched), "ms-with-100-watchers")
}

// closeAndOpen makes the first node fail its gate and recover, several times. It returns how long each taint took.
func (f *fixture) closeAndOpen(b *testing.B, rounds int) (times []time.Duration) {
	name := mixed.Name(0)
	// On a large fleet the node's own version is too old to watch from.
	changes, err := f.Client.CoreV1().Nodes().Watch(b.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	require.NoError(b, err)
	defer changes.Stop()
	flip := func(status corev1.ConditionStatus) time.Duration {
		time.Sleep(120 * time.Millisecond)
		began := time.Now()
		f.For(b).SetNodeCondition(mixed.Healthy, status, name)
		for change := range changes.ResultChan() {
			if testenv.HasTaint(change.Object.(*corev1.Node), "example.com/unhealthy") == (status == corev1.ConditionFalse) {
				return time.Since(began)
			}
		}
		b.Fatal("the watch ended")
		return 0
	}
	for range rounds {
		times = append(times, flip(corev1.ConditionFalse))
		flip(corev1.ConditionTrue)
	}
	return times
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
