package cleanup

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

// What a real watch adds to the heap for each target, while its record is still waiting to be written.
func BenchmarkWatchedTargets(b *testing.B) {
	const nodes, targets = 5000, 50_000
	c := clustertest.Start(b)
	c.InstallCRDs("testdata/backends.yaml")
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range targets {
		creating.Go(func() error {
			_, err := c.Dynamic.Resource(backends).Namespace("default").Create(b.Context(), &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "example.com/v1", "kind": "Backend", "metadata": map[string]any{"name": fmt.Sprintf("backend-%028d", i)},
				"spec": map[string]any{"nodeName": fmt.Sprint("node-", i%nodes), "payload": strings.Repeat("x", 2000)},
			}}, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(b, creating.Wait())
	c.Kubectl("apply", "--filename="+testenv.Root()+"/deploy/examples/cleanup-custom-resource.yaml")

	for b.Loop() {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		controller, queue := follow(b, c.Config)
		for i := range nodes {
			controller.SetNode(&pb.Node{Name: fmt.Sprint("node-", i), Uid: fmt.Sprintf("%036d", i), System: &pb.NodeSystem{SystemUuid: fmt.Sprintf("%036d", i)}})
		}
		controller.NodesListed()
		require.Eventually(b, func() bool { return queue.Len() >= targets }, 5*time.Minute, 25*time.Millisecond)
		runtime.GC()
		runtime.GC() // The second empties the pools of buffers.
		runtime.ReadMemStats(&after)
		b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/targets, "B/target")
	}
}
