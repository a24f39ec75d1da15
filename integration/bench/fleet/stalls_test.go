package fleet

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// BenchmarkStalls times a failed condition to its taint while an input that could stall or swell the planner is under
// way, on 500 nodes that each have 64 NICs and a shape of their own. Each input gets a new planner.
func BenchmarkStalls(b *testing.B) {
	f := newFixture(b, 500, 3)
	executor := f.StartExecutor()
	for _, input := range []struct {
		name  string
		start func(stall)
	}{
		{"none", func(stall) {}},
		{"slow-to-compile", stall.slowToCompile},
		{"all-pairs", stall.allPairs},
		{"huge-report", stall.hugeReport},
		{"huge-plan", stall.hugePlan},
		{"unread-watches", func(s stall) { s.neverRead(pb.PlannerService_WatchNodes_FullMethodName) }},
		{"unread-lists", func(s stall) { s.neverRead(pb.PlannerService_ListNodes_FullMethodName) }},
	} {
		b.Run(input.name, func(b *testing.B) {
			s := stall{Cluster: f.For(b), b: b}
			s.planner = s.StartPlanner("--executor=" + executor.Address)
			probes := testenv.SimulateProbes(b, s.planner.Address, rpc.ClientOptions{Insecure: true})
			for i := range f.size {
				require.NoError(b, probes.Set(mixed.Name(i), largeMachine(i)))
			}
			require.NoError(b, s.planner.WaitReady(b.Context()))
			s.AwaitMetric(s.planner, "nodemuster_leader 1")
			f.awaitRound(0)

			input.start(s)
			var waits []time.Duration
			for i := range 30 {
				time.Sleep(100 * time.Millisecond)
				waits = append(waits, f.setHealthy(f.size-1-i, false))
				f.setHealthy(f.size-1-i, true)
			}
			slices.Sort(waits)
			b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "taint-p50-ms")
			b.ReportMetric(waits[len(waits)-1].Seconds()*1000, "taint-max-ms")
			b.ReportMetric(peakMiB(b, s.planner), "planner-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// largeMachine has 64 NICs with long names, which differ on each node.
func largeMachine(node int) *pb.Inventory {
	inventory := &pb.Inventory{Complete: true}
	for i := range 64 {
		inventory.Devices = append(inventory.Devices, &pb.Device{
			PciAddress: fmt.Sprintf("0000:%02x:00.0", i), VendorId: "15b3", DeviceId: "1021", ProductName: fmt.Sprintf("%0600d", node),
			Kind: &pb.Device_Nic{Nic: &pb.Nic{Interfaces: []*pb.Interface{{Name: fmt.Sprint("eth", i), State: "up"}}}},
		})
	}
	return inventory
}

// stall is one planner that is given an input. The input lasts until its benchmark ends.
type stall struct {
	*testenv.Cluster

	b       *testing.B
	planner *testenv.Service
}

// repeat makes a call again and again, and abandons each that takes over a second.
func (s stall) repeat(call func(context.Context)) {
	var calling sync.WaitGroup
	s.b.Cleanup(calling.Wait)
	calling.Go(func() {
		for s.b.Context().Err() == nil {
			ctx, cancel := context.WithTimeout(s.b.Context(), time.Second)
			call(ctx)
			<-ctx.Done()
			cancel()
		}
	})
}

// dryRun applies a dry run with so many labels that have one expression, and queries with the expression too.
func (s stall) dryRun(labels int, expression string) {
	var settings strings.Builder
	for i := range labels {
		fmt.Fprintf(&settings, "{key: example.com/slow-%d, valueExpression: %q}, ", i, "string("+expression+")")
	}
	s.Apply(testenv.Manifest(v1alpha1.KindLabelRule, "slow", "dryRun: true, labels: ["+settings.String()+"]"))
	s.b.Cleanup(func() {
		require.NoError(s.b, s.Dynamic.Resource(v1alpha1.KindLabelRule.Resource()).Delete(context.Background(), "slow", metav1.DeleteOptions{}))
	})
	client := pb.NewPlannerServiceClient(s.Dial(s.planner))
	s.repeat(func(ctx context.Context) { _, _ = client.FindNodes(ctx, &pb.FindNodesRequest{Where: expression}) })
}

// slowToCompile compares a value with itself hundreds of times. Its type is 40 lists deep, and then doubles four times.
func (s stall) slowToCompile() {
	value := "[0]" + strings.Repeat(".map(e, [[[[[[[[e]]]]]]]])", 5) + strings.Repeat(".map(e, {e: e})", 4)
	s.dryRun(16, "cel.bind(v, "+value+", "+strings.Repeat("v+v+v+v!=v&&", 300)+"true)")
}

func (s stall) allPairs() {
	s.dryRun(16, `nics.all(a, nics.all(b, a.pciAddress == b.pciAddress || a.distance(b) != "PIX" && a.vendorId == b.vendorId))`)
}

func (s stall) hugeReport() {
	field := func(number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	nic := slices.Concat(field(1, []byte("0000:00:00.0")), field(15, bytes.Repeat(field(4, nil), 2_000_000)))
	request := &pb.ReportInventoryRequest{NodeName: mixed.Name(0), Inventory: &pb.Inventory{}}
	request.GetInventory().ProtoReflect().SetUnknown(field(2, nic))
	for range 3 {
		client := pb.NewInventoryServiceClient(s.Dial(s.planner))
		s.repeat(func(ctx context.Context) {
			if call, err := client.ReportInventory(ctx); err == nil {
				_ = call.Send(request)
				_ = call.CloseSend()
			}
		})
	}
}

// hugePlan asks for a plan of 100,000 rules, and for the largest that is allowed.
func (s stall) hugePlan() {
	var policies []*structpb.Struct
	for i := range 100_000 {
		policy, err := structpb.NewStruct(map[string]any{
			"apiVersion": v1alpha1.GroupVersion.String(), "kind": "LabelRule", "metadata": map[string]any{"name": fmt.Sprint("r", i)},
			"spec": map[string]any{"labels": []any{map[string]any{"key": fmt.Sprint("example.com/r", i), "value": "v"}}},
		})
		require.NoError(s.b, err)
		policies = append(policies, policy)
	}
	huge, client := &pb.PlanRequest{}, pb.NewPlannerServiceClient(s.Dial(s.planner))
	encoded, err := proto.Marshal(&pb.PlanRequest{Policies: policies})
	require.NoError(s.b, err)
	huge.ProtoReflect().SetUnknown(encoded)
	largest := &pb.PlanRequest{Policies: slices.Clone(policies[:2000])}
	s.repeat(func(ctx context.Context) { _, _ = client.Plan(ctx, huge) })
	s.repeat(func(context.Context) { _, _ = client.Plan(s.b.Context(), largest) })
}

func (s stall) neverRead(method string) {
	// With a window that grows, the answers would move to the caller's memory.
	conn, err := new(rpc.ClientOptions{Insecure: true}).Dial(rpc.Planner, s.planner.Address, grpc.WithStaticStreamWindowSize(64<<10))
	require.NoError(s.b, err)
	s.b.Cleanup(func() { _ = conn.Close() })
	for range 900 {
		call, err := conn.NewStream(s.b.Context(), &grpc.StreamDesc{ServerStreams: true}, method)
		require.NoError(s.b, err)
		require.NoError(s.b, call.SendMsg(&emptypb.Empty{}))
	}
}
