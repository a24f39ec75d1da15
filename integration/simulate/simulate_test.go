// Package simulate_test runs `muster simulate` against a real API server.
package simulate_test

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// planner tells of each node's arrival and departure.
type planner struct {
	nodemusterv1.UnimplementedInventoryServiceServer

	events chan string
}

func (p planner) ReportInventory(stream nodemusterv1.InventoryService_ReportInventoryServer) error {
	report, err := stream.Recv()
	if err != nil {
		return err
	}
	p.events <- report.GetNodeName() + " has " + report.GetInventory().GetDevices()[0].GetDriver()
	<-stream.Context().Done()
	p.events <- report.GetNodeName() + " left"
	return nil
}

func (p planner) next() string {
	select {
	case event := <-p.events:
		return event
	case <-time.After(testenv.Timeout):
		return "nothing"
	}
}

func TestSimulateWaitsForThePlannerAndFollowsNodes(t *testing.T) {
	c := testenv.Start(t)
	tree := testenv.WriteMachine(t, sysfstest.PlainVM())
	c.CreateNodes(corev1.Node{}, "early")
	address := testenv.FreeAddress()
	simulator := c.Run(testenv.Binary("muster"), "simulate", "--insecure", "--planner", address, "--sysroot", tree.Root)
	testenv.Eventually(t, func(t *assert.CollectT) { assert.NotEmpty(t, simulator.Log()) })
	require.Contains(t, simulator.Log(), "still waiting for the planner")

	p, server := planner{events: make(chan string, 10)}, grpc.NewServer()
	nodemusterv1.RegisterInventoryServiceServer(server, p)
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	assert.Equal(t, "early has virtio-pci", p.next())

	before := c.Requests()
	c.CreateNodes(corev1.Node{}, "late")
	assert.Equal(t, "late has virtio-pci", p.next())
	c.Kubectl("delete", "node", "early", "--wait=false")
	assert.Equal(t, "early left", p.next())
	assert.Zero(t, c.Requests().Since(before).Count("LIST", "nodes"))
	require.NoError(t, simulator.Stop())
}
