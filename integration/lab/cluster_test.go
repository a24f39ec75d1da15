//go:build lab

package lab

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

const healthTaint = "readiness.k8s.io/health"

// cluster is an API server, a planner and an executor on the host, with the shipped health gate.
type cluster struct {
	*testenv.Cluster

	planner *testenv.Service
	queries pb.PlannerServiceClient
	// reportTo is the planner's address in the guest.
	reportTo string
	nodes    int
}

func startCluster(t *testing.T, g *vm.Guest) *cluster {
	c := &cluster{Cluster: testenv.Start(t)}
	c.planner, _ = c.StartServices("--warm-up=0")
	require.NoError(t, c.planner.WaitReady(t.Context()))
	c.queries, c.reportTo = pb.NewPlannerServiceClient(c.Dial(c.planner)), g.Expose(c.planner.Address)

	// Each case has a Node of its own, and most of them end up closed. The gate's budget is tested elsewhere.
	c.ApplyExamples("gate-health")
	c.Policies(v1alpha1.KindReadinessRule).Patch("health", `{"spec": {"maxUnavailable": "100%"}}`)
	return c
}

// node is a Node for which a probe in the guest reports.
type node struct {
	*probe

	cluster *cluster
	g       *vm.Guest
	name    string
}

// join creates a Node with the taint, starts its probe, and waits until the gate is open.
func (c *cluster) join(t *testing.T, g *vm.Guest) *node {
	c.nodes++
	n := &node{cluster: c, g: g, name: fmt.Sprint("node-", c.nodes)}
	var template corev1.Node
	template.Status.NodeInfo.BootID = strings.TrimSpace(g.Read("/proc/sys/kernel/random/boot_id"))
	template.Spec.Taints = []corev1.Taint{{Key: healthTaint, Effect: corev1.TaintEffectNoSchedule}}
	c.For(t).CreateNodes(template, n.name)
	n.probe = startProbe(t, g, often, "--insecure", "--planner="+c.reportTo, "--node-name="+n.name)
	n.catchUp(g) // The probe now has a first reading of every counter.
	c.For(t).AwaitTaint(healthTaint, false, n.name)
	return n
}

// assertOpen asserts that what has happened so far has given no fault, and that the planner leaves the node open.
func (n *node) assertOpen() {
	n.t.Helper()
	latest := n.catchUp(n.g)
	for _, inventory := range n.served() {
		assert.Empty(n.t, inventory.GetFaults())
	}
	testenv.Eventually(n.t, func(t *assert.CollectT) {
		response, err := n.cluster.queries.GetNode(n.t.Context(), &pb.GetNodeRequest{Name: n.name})
		require.NoError(t, err)
		require.True(t, proto.Equal(interfaceOf(t, latest, vm.NIC0), interfaceOf(t, response.GetNode().GetInventory(), vm.NIC0)))
	})
	c := n.cluster.For(n.t)
	c.CatchUp(n.cluster.planner)
	assert.False(n.t, testenv.HasTaint(c.Node(n.name), healthTaint))
}

// awaitClosed waits for one fault and no other, and then for the taint, whose reason must name that fault's device.
func (n *node) awaitClosed(device vm.Device, code fault.Code, severity fault.Severity) {
	n.t.Helper()
	inventory := n.await(func(t *assert.CollectT, inventory *pb.Inventory) {
		assert.Equal(t, []fault.Key{faultAt(device, code)}, keysOf(inventory.GetFaults()))
	})
	assert.Equal(n.t, string(severity), inventory.GetFaults()[0].GetSeverity())

	n.cluster.For(n.t).AwaitTaint(healthTaint, true, n.name)
	testenv.Eventually(n.t, func(t *assert.CollectT) {
		response, err := n.cluster.queries.GetNode(n.t.Context(), &pb.GetNodeRequest{Name: n.name})
		require.NoError(t, err)
		require.Len(t, response.GetVerdicts(), 1)
		assert.Contains(t, response.GetVerdicts()[0].GetClosedBecause(), device.Address+" has "+string(code))
	})
}
