package cleanup

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func nodeName(i int) string { return "ip-10-0-" + strconv.Itoa(i) + ".us-west-2.compute.internal" }

// fleet is a replica that does not lead, with every target bound.
func fleet(tb testing.TB, nodes, targetsEach int) (*rig, *replica) {
	r := newRig(tb)
	for i := range nodes {
		r.addNode(nodeName(i), "aws:///us-west-2a/i-0123456789abcdef0")
	}
	c := r.start()
	if targetsEach == 0 {
		return r, c
	}
	r.apply("p", "")
	t := c.trackers["p"]
	for i := range nodes * targetsEach {
		name := fmt.Sprintf("backend-%028d", i)
		object := backend(name, nodeName(i%nodes))
		record := t.policy.Decide(t.policy.Observe(object.DeepCopy()), nil, c.nodes, t.source.CreationTimestamp.Time).Binding.Encode()
		_ = unstructured.SetNestedField(object.Object, record, "metadata", "annotations", ownership.BindingPrefix+"p")
		c.locked(func() { t.setTarget("team/"+name, t.policy.Observe(object)) })
	}
	return r, c
}

// bytesPerTarget includes the nodes. With allStale, each target also has a timer and a mark waiting to be written.
func bytesPerTarget(tb testing.TB, nodes int, allStale bool) float64 {
	const targetsEach = 10
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	r, c := fleet(tb, nodes, targetsEach)
	for i := 0; allStale && i < nodes; i++ {
		r.removeNode(nodeName(i))
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	c.locked(c.trackers["p"].close)
	return (float64(after.HeapAlloc) - float64(before.HeapAlloc)) / float64(nodes*targetsEach)
}

func TestATargetTakesUnderTwoKilobytes(t *testing.T) {
	assert.Less(t, bytesPerTarget(t, 500, true), 2000.0)
}

func TestAHeartbeatAllocatesNothing(t *testing.T) {
	r, c := fleet(t, 10, 10)
	node := r.nodes[nodeName(0)]
	assert.Zero(t, testing.AllocsPerRun(10, func() { c.SetNode(node) }))
}

func BenchmarkMemory(b *testing.B) {
	for _, allStale := range []bool{false, true} {
		b.Run(fmt.Sprintf("targets=50000/stale=%t", allStale), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(bytesPerTarget(b, 5000, allStale), "B/target")
			}
		})
	}
}

func BenchmarkHeartbeat(b *testing.B) {
	r, c := fleet(b, 5000, 10)
	nodes := make([]*pb.Node, 5000)
	for i := range nodes {
		nodes[i] = r.nodes[nodeName(i)]
	}
	for i := 0; b.Loop(); i++ {
		c.SetNode(nodes[i%len(nodes)])
	}
}

// A node leaves and returns. The cost should follow its own targets, and not the fleet's.
func BenchmarkNodeEvent(b *testing.B) {
	for _, size := range [][2]int{{5000, 0}, {50, 10}, {5000, 10}, {50_000, 1}, {500, 100}} {
		b.Run(fmt.Sprintf("nodes=%d/targetsEach=%d", size[0], size[1]), func(b *testing.B) {
			r, c := fleet(b, size[0], size[1])
			node := r.nodes[nodeName(0)]
			for b.Loop() {
				c.DeleteNode(node.GetName())
				c.SetNode(node)
			}
		})
	}
}
