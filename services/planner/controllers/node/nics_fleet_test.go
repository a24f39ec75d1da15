package node

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	"github.com/nodemuster/nodemuster/internal/wake"
	"github.com/nodemuster/nodemuster/services/planner/inventory"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

const (
	adapterAddress = "0000:3b:00.0"
	// badCount is a count that every adapter accepts, and then fails to create.
	badCount = 7
)

// sriovFleet runs a real Controller, Budget and Queue against stand-ins for the executor and for each node's programs.
type sriovFleet struct {
	pb.UnimplementedExecutorServiceServer

	t        *testing.T
	executor *grpc.ClientConn
	// observe is called, with the lock held, after each patch and before each change to an adapter.
	observe func(n *sriovNode, change *pb.AdapterChange)
	stop    func()

	mu      sync.Mutex
	planner *Controller
	rules   *node.Rules
	nodes   []*sriovNode
	patches int
}

// sriovNode is a Node, and its machine's one adapter.
type sriovNode struct {
	*pb.Node

	count            int
	inUse, addressed bool
	failure          *pb.AdapterFailure
	changed          wake.Signal
}

func (n *sriovNode) isTainted() bool { return len(n.GetTaints()) > 0 }

func newSRIOVFleet(t *testing.T, size int) *sriovFleet {
	f := &sriovFleet{t: t, rules: node.NewRules(nil, node.Options{}), stop: func() {}}
	f.executor = rpctest.Serve(t, func(server grpc.ServiceRegistrar) { pb.RegisterExecutorServiceServer(server, f) })
	for i := range size {
		name := fmt.Sprint("n", i)
		// The last node has an address on its adapter, so every change to it is disruptive.
		f.nodes = append(f.nodes, &sriovNode{Node: &pb.Node{Name: name, Uid: name, ResourceVersion: "1"}, addressed: i == size-1, changed: wake.NewSignal()})
	}
	f.restartPlanner()
	t.Cleanup(func() { f.stop() })
	return f
}

// endlessTerm is a leader's term that lasts as long as its context.
type endlessTerm struct{ ctx context.Context }

func (t endlessTerm) Context() context.Context { return t.ctx }
func (endlessTerm) Until() time.Time           { return time.Now().Add(time.Minute) }

func (f *sriovFleet) restartPlanner() {
	f.stop()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	f.stop = func() { cancel(); running.Wait() }
	env := reconciletest.Env(f.t, &rest.Config{})
	c := New(env, Hooks{TotalsChanged: func(string) {}, Changed: func(string) {}})
	running.Go(func() { c.Run(ctx) })
	f.mu.Lock()
	f.planner = c
	c.SetRules(f.rules)
	for _, n := range f.nodes {
		c.SetNode(n.Node)
		running.Go(func() { f.runPrograms(ctx, c, n) })
	}
	c.NodesListed()
	f.mu.Unlock()
	synctest.Wait()
	c.Adapters.Lead(endlessTerm{ctx})
	running.Go(func() {
		held := &lease{Controller: c}
		c.Budget.Lead(ctx, held, held, func(ctx context.Context, save func(context.Context) error) {
			env.Queue.Run(ctx, endlessTerm{ctx}, f.executor, save)
		})
	})
}

func (f *sriovFleet) setRules(rules *node.Rules) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rules = rules
	f.planner.SetRules(rules)
}

// change changes a machine, whose programs then report.
func (f *sriovFleet) change(n *sriovNode, change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	n.changed.Notify()
}

// Apply stands in for the executor and the API server.
func (f *sriovFleet) Apply(request *pb.ApplyRequest, stream grpc.ServerStreamingServer[pb.ApplyResponse]) error {
	for i, action := range request.GetActions() {
		result := f.patch(action.GetNode())
		result.Index = int32(i)
		if err := stream.Send(result); err != nil {
			return err
		}
	}
	return nil
}

func (f *sriovFleet) patch(action *pb.NodeAction) *pb.ApplyResponse {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[slices.IndexFunc(f.nodes, func(n *sriovNode) bool { return n.GetName() == action.GetName() })]
	if n.GetResourceVersion() != action.GetResourceVersion() {
		return &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_STALE, ResourceVersion: n.GetResourceVersion()}
	}
	f.patches++
	n.Node = proto.CloneOf(n.Node)
	n.ResourceVersion = strconv.Itoa(f.patches + 1)
	for _, change := range action.GetSteps()[0].GetChanges() {
		switch {
		case change.GetField() == pb.Field_FIELD_TAINT && change.To == nil:
			n.Taints = nil
		case change.GetField() == pb.Field_FIELD_TAINT:
			n.Taints = []*pb.Taint{{Key: ownership.ReconfiguringTaint, Effect: "NoSchedule"}}
		case change.To == nil:
			n.Annotations = nil
		default:
			n.Annotations = map[string]string{change.GetKey(): change.GetTo()}
		}
	}
	f.observe(n, nil)
	f.planner.SetNode(n.Node)
	return &pb.ApplyResponse{Outcome: pb.Outcome_OUTCOME_APPLIED, ResourceVersion: n.GetResourceVersion()}
}

// runPrograms stands in for a node's probe and its provisioner.
func (f *sriovFleet) runPrograms(ctx context.Context, c *Controller, n *sriovNode) {
	session := inventory.Session{Order: 1, Connection: rpc.Connection{Closed: ctx.Done()}}
	for ctx.Err() == nil {
		session.Sequence++
		name, probed, adapters := f.read(n)
		_ = c.Inventory.Report(ctx, name, probed, session)
		c.Adapters.Report(name, adapters, session)
		c.DecideNow(name)
		if changes := c.Adapters.Answer(name, session, n.changed.Notify); len(changes) > 0 {
			f.configure(n, changes[0])
			time.Sleep(time.Second)
			continue
		}
		select {
		case <-n.changed:
		case <-time.After(time.Minute):
		case <-ctx.Done():
		}
	}
}

func (f *sriovFleet) read(n *sriovNode) (name string, _ *machine.Machine, _ *pb.AdapterReport) {
	f.mu.Lock()
	defer f.mu.Unlock()
	state := sriov.State{PF: sriov.Function{Address: adapterAddress, Driver: "own"}, TotalVFs: 8, NumVFs: n.count}
	state.VFs = slices.Repeat([]sriov.Function{{Address: "0000:3b:01.0", Driver: "own"}}, n.count)
	if n.addressed {
		state.PF.Use = &sriov.Use{Kind: sriov.UseAddress}
	}
	if n.inUse {
		state.VFs[0].Use = &sriov.Use{Kind: sriov.UseMoved}
	}
	adapter := state.Report()
	adapter.Failure = n.failure
	nic := &pb.Nic{TotalVfs: new(int32(8)), NumVfs: new(int32(n.count))}
	probed, err := machine.New(&pb.Inventory{Complete: true, Devices: []*pb.Device{{PciAddress: adapterAddress, Kind: &pb.Device_Nic{Nic: nic}}}})
	require.NoError(f.t, err)
	return n.GetName(), probed, &pb.AdapterReport{Adapters: []*pb.Adapter{adapter}}
}

// configure makes a change as a provisioner does, which checks the adapter again first.
func (f *sriovFleet) configure(n *sriovNode, change *pb.AdapterChange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n.inUse || (n.count > 0 || n.addressed) && !change.GetAllowDisruption() {
		return
	}
	f.observe(n, change)
	if n.count, n.failure = int(change.GetConfig().GetNumVfs()), nil; n.count == badCount {
		n.count, n.failure = 0, &pb.AdapterFailure{Config: change.GetConfig(), Problem: &pb.AdapterProblem{Reason: "WriteFailed"}}
	}
}
