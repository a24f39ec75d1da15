package query

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/fake"
	"sigs.k8s.io/yaml"

	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

// rig is a fleet that writes nothing, behind in-memory gRPC, on a fake clock.
type rig struct {
	pb.PlannerServiceClient

	t      *testing.T
	fleet  *nodecontroller.Controller
	server *Server
}

func run(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.fleet = nodecontroller.New(reconciletest.Env(t, &rest.Config{}), nodecontroller.Hooks{TotalsChanged: func(string) {}, Changed: func(name string) { r.server.Changed(name) }})
		r.server = NewServer(Config{Nodes: r.fleet, Objects: noPolicies(), Synced: r.fleet.Synced})
		var running sync.WaitGroup
		for _, loop := range []func(context.Context){r.fleet.Run, r.server.Run} {
			running.Go(func() { loop(t.Context()) })
		}
		t.Cleanup(running.Wait)
		r.PlannerServiceClient = pb.NewPlannerServiceClient(rpctest.Serve(t, func(s grpc.ServiceRegistrar) { pb.RegisterPlannerServiceServer(s, r.server) }))
		test(t, r)
	})
}

func noPolicies() dynamic.Interface {
	lists := map[schema.GroupVersionResource]string{}
	for _, kind := range node.Kinds() {
		lists[kind.Resource()] = string(kind) + "List"
	}
	return fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists)
}

// start puts the fleet in sync, under gates given as specs.
func (r *rig) start(gates ...string) {
	var rules []*node.Rule
	for i, spec := range gates {
		gate := &v1alpha1.ReadinessRule{}
		require.NoError(r.t, yaml.UnmarshalStrict([]byte(spec), &gate.Spec))
		gate.Name, gate.CreationTimestamp.Time = fmt.Sprint("gate-", i), time.Now()
		rules = append(rules, node.CompileReadinessRule(gate, nil))
		require.NoError(r.t, rules[i].Err)
	}
	r.fleet.SetRules(node.NewRules(rules, node.Options{}))
	r.fleet.NodesListed()
	waitUntilIdle()
}

func waitUntilIdle() {
	time.Sleep(time.Second)
	synctest.Wait()
}

// newNode makes a Node with labels, given as key, value, key, value.
func newNode(name string, labels ...string) *pb.Node {
	made := &pb.Node{Name: name, Uid: name, ResourceVersion: "1", Created: timestamppb.New(time.Unix(0, 0)), Labels: map[string]string{}}
	for i := 0; i < len(labels); i += 2 {
		made.Labels[labels[i]] = labels[i+1]
	}
	return made
}

// add gives the fleet a Node and, unless that is nil, its report.
func (r *rig) add(object *pb.Node, report *pb.Inventory) {
	r.fleet.SetNode(object)
	if report != nil {
		m, err := machine.New(report)
		require.NoError(r.t, err)
		require.NoError(r.t, r.fleet.Inventory.Report(r.t.Context(), object.GetName(), m, inventory.Session{Connection: rpc.Connection{Closed: r.t.Context().Done()}}))
	}
}

// server has GPUs on one switch, and an RDMA NIC there too or else across NUMA nodes.
func server(gpus int, near bool) *pb.Inventory {
	nic := &pb.Device{
		PciAddress: "0000:ff:00.0", NumaNode: new(int32(1)), PciPath: []string{"other"},
		Kind: &pb.Device_Nic{Nic: &pb.Nic{RdmaPorts: []*pb.RdmaPort{{Active: new(true)}}}},
	}
	if near {
		nic.PciPath = []string{"root", "switch", "nic"}
	}
	inventory := &pb.Inventory{Complete: true, Devices: []*pb.Device{nic}}
	for i := range gpus {
		inventory.Devices = append(inventory.Devices, &pb.Device{
			PciAddress: fmt.Sprintf("0000:%02x:00.0", i), VendorId: "10de", DeviceId: "2330", NumaNode: new(int32(0)),
			PciPath: []string{"root", "switch", fmt.Sprint(i)}, Kind: &pb.Device_Gpu{Gpu: &pb.Gpu{}},
		})
	}
	return inventory
}

func names[N interface{ GetName() string }](nodes []N) (found []string) {
	for _, node := range nodes {
		found = append(found, node.GetName())
	}
	return found
}

func assertStatus(t *testing.T, err error, code codes.Code, message string) {
	t.Helper()
	assert.Equal(t, code, status.Code(err), err)
	assert.Contains(t, status.Convert(err).Message(), message)
}
