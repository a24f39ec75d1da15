// Package mixed is the fleet that the benchmarks share: half GPU servers, a tenth of those with a
// GPU off the bus, a quarter SR-IOV hosts and a quarter plain VMs, in blocks of 64.
package mixed

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc/report/simulate"
)

// Healthy is a condition that every node starts out meeting.
const Healthy = "example.com/Healthy"

// Name is the name of node i.
func Name(i int) string { return fmt.Sprintf("node-%05d", i) }

// Hardware returns a function that gives node i's inventory, after some changes to every machine.
func Hardware(tb testing.TB, changes ...func(*sysfstest.Tree) error) func(i int) *pb.Inventory {
	tb.Helper()
	var mix []*pb.Inventory
	for i := range 20 {
		machine := []sysfstest.Machine{sysfstest.GPUServer(), sysfstest.SRIOVHost(), sysfstest.GPUServer(), sysfstest.PlainVM()}[i%4]
		faults := slices.Clip(changes)
		if i == 10 {
			faults = append(faults, func(tree *sysfstest.Tree) error { return tree.FallOffBus(sysfstest.GPUAddress(0)) })
		}
		mix = append(mix, testenv.Inventory(tb, machine, faults...))
	}
	return func(i int) *pb.Inventory { return simulate.ForNode(mix[i%len(mix)], Name(i)) }
}

// Node is about the size that a kubelet makes one: ten labels, five conditions and 25 images.
func Node(i int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: Name(i), Labels: map[string]string{
		corev1.LabelHostname: Name(i), "example.com/block": fmt.Sprint(i / 64),
	}}}
	for label := range 8 {
		node.Labels[fmt.Sprint("example.com/label-", label)] = "value"
	}
	for _, name := range []corev1.NodeConditionType{"Ready", "MemoryPressure", "DiskPressure", "PIDPressure", Healthy} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: name, Status: corev1.ConditionTrue, Reason: "Reported", LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		})
	}
	for image := range 25 {
		name := fmt.Sprint("registry.example.com/team/image-", image)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{name + "@sha256:" + strings.Repeat("a", 64), name + ":v1.2.3"}, SizeBytes: 1 << 28,
		})
	}
	return node
}

// Each runs do for the nodes from first up to end, a few at a time.
func Each(tb testing.TB, first, end int, do func(i int) error) {
	tb.Helper()
	testenv.Parallel(tb, end-first, 16, func(i int) error { return do(first + i) })
}

// Register creates the nodes from first up to end, with the given taints.
func Register(tb testing.TB, client kubernetes.Interface, first, end int, taints ...corev1.Taint) {
	tb.Helper()
	Each(tb, first, end, func(i int) error {
		node := Node(i)
		node.Spec.Taints = taints
		_, err := client.CoreV1().Nodes().Create(tb.Context(), node, metav1.CreateOptions{})
		return err
	})
}
