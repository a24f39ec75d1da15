package cleanup

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// What a real watch adds to the heap for each target, while its record is still waiting to be written.
func BenchmarkWatchedTargets(b *testing.B) {
	const nodes, targets = 5000, 50_000
	c := testenv.Start(b)
	c.InstallCRDs(testenv.BackendCRD)
	testenv.Parallel(b, targets, 16, func(i int) error {
		backend := testenv.Parse(b, `{apiVersion: example.com/v1, kind: Backend, metadata: {name: backend-%028d}, spec: {nodeName: node-%d, payload: %s}}`,
			i, i%nodes, strings.Repeat("x", 2000))
		_, err := c.Resource(backends, "default").Client.Create(b.Context(), backend, metav1.CreateOptions{})
		return err
	})
	c.ApplyExamples("cleanup-custom-resource")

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
