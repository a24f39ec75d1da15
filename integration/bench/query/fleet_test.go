// Package query measures PlannerService and muster, with the real binaries and a real API server.
package query

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/cluster"
	"github.com/nodemuster/nodemuster/integration/cluster/clustertest"
	"github.com/nodemuster/nodemuster/services/probe"
	"github.com/nodemuster/nodemuster/services/probe/scan"
	"github.com/nodemuster/nodemuster/services/probe/simulate"
	"github.com/nodemuster/nodemuster/services/probe/sysfstest"
)

const healthy = "example.com/Healthy"

// site is a fleet under a planner: half GPU servers, a tenth of those with a GPU off the bus,
// a quarter SR-IOV hosts and a quarter plain VMs, in blocks of 64.
type site struct {
	*clustertest.Cluster

	size    int
	planner *cluster.Service
	client  pb.PlannerServiceClient
}

func nameOf(i int) string { return fmt.Sprintf("node-%05d", i) }

func newSite(b *testing.B, size int) *site {
	s := &site{Cluster: clustertest.Start(b), size: size}
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range size {
		creating.Go(func() error {
			_, err := s.Client.CoreV1().Nodes().Create(b.Context(), newNode(i), metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(b, creating.Wait())
	s.Apply(`{apiVersion: nodemuster.io/v1alpha1, kind: ReadinessRule, metadata: {name: healthy}, spec: {
  conditions: [{type: ` + healthy + `, requiredStatus: "True"}], taint: {key: example.com/unhealthy, effect: NoSchedule}}}`)
	s.planner = s.StartPlanner("--executor="+s.StartExecutor().Address, "--warm-up=10m")
	s.client = pb.NewPlannerServiceClient(s.Dial(s.planner))

	// The probes share one connection, so that 20,000 fit on one machine.
	var probes sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	b.Cleanup(func() { stop(); probes.Wait() })
	conn, machines := s.Dial(s.planner), machines(b)
	for i := range size {
		feed := probe.NewFeed(simulate.ForNode(machines[i%len(machines)], nameOf(i)))
		probes.Go(func() { probe.Stream{Conn: conn, NodeName: nameOf(i), Feed: feed, Failed: func(error) {}}.Run(ctx) })
	}
	require.NoError(b, s.planner.WaitReady(b.Context()))
	time.Sleep(2 * time.Second)
	return s
}

func machines(b *testing.B) (mix []*pb.Inventory) {
	for i := range 20 {
		machine := []sysfstest.Machine{sysfstest.GPUServer(), sysfstest.SRIOVHost(), sysfstest.GPUServer(), sysfstest.PlainVM()}[i%4]
		tree, err := machine.Write(b.TempDir())
		require.NoError(b, err)
		if i == 10 {
			require.NoError(b, tree.FallOffBus(sysfstest.GPUAddress(0)))
		}
		inventory, err := scan.Once(tree.Root)
		require.NoError(b, err)
		mix = append(mix, inventory)
	}
	return mix
}

// newNode is about the size that a kubelet makes one: ten labels, five conditions and 25 images.
func newNode(i int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nameOf(i), Labels: map[string]string{
		corev1.LabelHostname: nameOf(i), "example.com/block": fmt.Sprint(i / 64),
	}}}
	for label := range 8 {
		node.Labels[fmt.Sprint("example.com/label-", label)] = "value"
	}
	for _, name := range []corev1.NodeConditionType{"Ready", "MemoryPressure", "DiskPressure", "PIDPressure", healthy} {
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

// twentyRules are twelve label rules, four pools and four gates, all on hardware.
func twentyRules() string {
	var rules strings.Builder
	add := func(count int, kind, spec string) {
		for i := range count {
			fmt.Fprintf(&rules, "---\n{apiVersion: nodemuster.io/v1alpha1, kind: %s, metadata: {name: rule-%d}, spec: {%s}}\n",
				kind, i, strings.ReplaceAll(spec, "#", fmt.Sprint(i)))
		}
	}
	add(12, "LabelRule", `when: 'size(devices) > #', labels: [{key: example.com/gpus-#, valueExpression: 'string(size(gpus))'}]`)
	add(1, "DevicePool", `select: 'has(device.nic)', resourceName: example.com/listed, annotation: example.com/listed`)
	add(3, "DevicePool", `select: 'size(device.nic.rdmaPorts) > 0', count: 8, resourceName: example.com/nics-#`)
	add(4, "ReadinessRule", `checks: [{name: all, expression: 'size(missing) == 0'}], taint: {key: example.com/gate-#, effect: NoExecute}`)
	return strings.Replace(rules.String(), "DevicePool, metadata: {name: rule-0}", "DevicePool, metadata: {name: listed}", 1)
}
