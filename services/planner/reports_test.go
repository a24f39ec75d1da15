package planner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

// oneNode serves a fleet that has the node "a" and no rules.
func oneNode(t *testing.T) (*nodecontroller.Controller, *grpc.ClientConn) {
	f := fleetOfOne(t)
	return f, serveReports(t, inventoryServer{reports: f.Inventory})
}

func fleetOfOne(t *testing.T) *nodecontroller.Controller {
	f := nodecontroller.New(reconciletest.Env(t, &rest.Config{}), nodecontroller.Hooks{TotalsChanged: func(string) {}, Changed: func(string) {}})
	go f.Run(t.Context())
	f.SetRules(node.NewRules(nil, node.Options{}))
	f.SetNode(&pb.Node{Name: "a", Uid: "1"})
	f.NodesListed()
	return f
}

func serveReports(t *testing.T, reports pb.InventoryServiceServer) *grpc.ClientConn {
	return rpctest.Serve(t, func(server grpc.ServiceRegistrar) { pb.RegisterInventoryServiceServer(server, reports) })
}

func report(t *testing.T, conn *grpc.ClientConn, inventory *pb.Inventory) error {
	return send(t.Context(), conn, &pb.ReportInventoryRequest{NodeName: "a", Inventory: inventory})
}

func send(ctx context.Context, conn *grpc.ClientConn, request proto.Message) error {
	call, err := pb.NewInventoryServiceClient(conn).ReportInventory(ctx)
	if err == nil {
		_ = call.SendMsg(request) // CloseAndRecv has the reason.
		_, err = call.CloseAndRecv()
	}
	return err
}

func inventoryOf(devices int) *pb.Inventory {
	inventory := &pb.Inventory{Complete: true}
	for i := range devices {
		inventory.Devices = append(inventory.Devices, &pb.Device{PciAddress: fmt.Sprintf("%04x:00:00.0", i)})
	}
	return inventory
}

func inventorySized(bytes int) *pb.Inventory {
	inventory := inventoryOf(1)
	pad(inventory, bytes)
	pad(inventory, 2*bytes-proto.Size(&pb.ReportInventoryRequest{NodeName: "a", Inventory: inventory}))
	return inventory
}

func TestABadReportIsRefusedAndTheLastGoodOneStands(t *testing.T) {
	f, conn := oneNode(t)
	require.NoError(t, report(t, conn, inventorySized(4<<20)))
	require.NoError(t, report(t, conn, inventoryOf(4096)))
	for want, inventory := range map[string]*pb.Inventory{
		"the report has no inventory":                     nil,
		"4194305 bytes, which is over the limit of 4 MiB": inventorySized(4<<20 + 1),
		"no more than 4096":                               inventoryOf(4097),
		"boot_time is out of range":                       {BootTime: &timestamppb.Timestamp{Seconds: 1 << 40}},
		"pci_address":                                     {Devices: []*pb.Device{{PciAddress: "nonsense"}}},
		"device 0000:00:00.0 is listed twice":             {Devices: append(inventoryOf(2).GetDevices(), inventoryOf(1).GetDevices()...)},
	} {
		err := report(t, conn, inventory)
		require.Equal(t, codes.InvalidArgument, status.Code(err), want)
		require.ErrorContains(t, err, want)
		view, _ := f.Explain("a")
		require.Len(t, view.Machine.Devices, 4096)
	}
}

// stalling holds each message, once it has arrived, for the next of some delays.
type stalling struct {
	inventoryServer

	delays chan time.Duration
}

type stalledCall struct {
	pb.InventoryService_ReportInventoryServer

	delays chan time.Duration
}

func (s stalling) ReportInventory(call pb.InventoryService_ReportInventoryServer) error {
	return s.inventoryServer.ReportInventory(stalledCall{call, s.delays})
}

func (c stalledCall) RecvMsg(message any) error {
	err := c.InventoryService_ReportInventoryServer.RecvMsg(message)
	time.Sleep(<-c.delays)
	return err
}

func TestACallThatTimedOutDoesNotReplaceANewerOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, delays := fleetOfOne(t), make(chan time.Duration, 1)
		delays <- time.Minute
		close(delays)
		conn := serveReports(t, stalling{inventoryServer{reports: f.Inventory}, delays})
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		err := send(ctx, conn, &pb.ReportInventoryRequest{NodeName: "a", Inventory: inventoryOf(8)})
		require.Equal(t, codes.DeadlineExceeded, status.Code(err))
		require.NoError(t, report(t, conn, inventoryOf(7)))

		time.Sleep(time.Minute)
		view, _ := f.Explain("a")
		require.Len(t, view.Machine.Devices, 7)
	})
}

func TestAReportStandsUntilTheProbeHasBeenSilentForFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, conn := oneNode(t)
		unknownAfter := func(wait time.Duration) string {
			time.Sleep(wait)
			_, decision := f.Explain("a")
			return decision.Hardware.Unknown
		}
		for range 3 {
			require.NoError(t, report(t, conn, inventoryOf(1)))
			require.Empty(t, unknownAfter(node.ReportTTL-time.Second))
		}
		require.Equal(t, "the probe has been silent for 5 minutes", unknownAfter(time.Second))
	})
}

func TestAReportOutlivesItsNodeOnlyWhileTheProbeIsConnected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, conn := oneNode(t)
		require.NoError(t, report(t, conn, inventoryOf(1)))
		f.DeleteNode("a")
		f.SetNode(&pb.Node{Name: "a", Uid: "2"})
		require.Zero(t, f.Inventory.Unreported())

		f.DeleteNode("a")
		require.NoError(t, conn.Close())
		time.Sleep(time.Second)
		f.SetNode(&pb.Node{Name: "a", Uid: "3"})
		require.Equal(t, 1, f.Inventory.Unreported())
	})
}

func TestAReportFromAnEarlierBootIsIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, conn := oneNode(t)
		boot := func(id string) { f.SetNode(&pb.Node{Name: "a", Uid: "1", System: &pb.NodeSystem{BootId: id}}) }
		unknownAfter := func(id string, started int64) string {
			inventory := inventoryOf(1)
			if inventory.BootId = id; started != 0 {
				inventory.BootTime = &timestamppb.Timestamp{Seconds: started}
			}
			require.NoError(t, report(t, conn, inventory))
			_, decision := f.Explain("a")
			return decision.Hardware.Unknown
		}
		boot("first")
		require.Empty(t, unknownAfter("first", 0))
		boot("second")
		require.Empty(t, unknownAfter("second", 2000))
		require.Empty(t, unknownAfter("first", 0), "the Node has moved on from this boot")
		require.Empty(t, unknownAfter("unheard of", 1000), "this boot began before the Node's")
		require.Equal(t, "the report and the Node are from different boots", unknownAfter("third", 3000))
		boot("third")
		_, decision := f.Explain("a")
		require.Empty(t, decision.Hardware.Unknown)
	})
}

func TestOnlyTheFirstProbeIsAskedForAPart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, conn := oneNode(t)
		whole := inventoryOf(1)
		whole.Host = &pb.Host{Kernel: &pb.Kernel{Config: map[string]string{"ONLY_IN_THIS_TEST": "y"}}}
		encoded, err := proto.Marshal(whole)
		require.NoError(t, err)
		digest := sha256.Sum256(encoded[proto.Size(inventoryOf(1)):])
		missing := func() [][]byte {
			call, err := pb.NewInventoryServiceClient(conn).ReportInventory(t.Context())
			require.NoError(t, err)
			rest := inventoryOf(2)
			rest.Host = &pb.Host{}
			require.NoError(t, call.Send(&pb.ReportInventoryRequest{NodeName: "a", Inventory: rest, PartDigests: [][]byte{digest[:]}}))
			response, err := call.CloseAndRecv()
			require.NoError(t, err)
			return response.GetMissingDigests()
		}
		require.Equal(t, [][]byte{digest[:]}, missing())
		require.Equal(t, 1, f.Inventory.Unreported(), "a report that lacks a part is ignored")

		second := make(chan [][]byte)
		go func() { second <- missing() }()
		synctest.Wait()
		require.NoError(t, report(t, conn, whole))
		require.Empty(t, <-second)
		view, _ := f.Explain("a")
		require.Len(t, view.Machine.Devices, 2)
		require.Equal(t, whole.GetHost().GetKernel().GetConfig(), view.Machine.Parts.JoinHost(view.Machine.Host).GetKernel().GetConfig())
		time.Sleep(time.Minute)
	})
}
