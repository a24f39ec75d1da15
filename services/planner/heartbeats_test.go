package planner

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/rpc"
	probe "github.com/nodemuster/nodemuster/internal/rpc/report"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

func TestAHeartbeatRenewsOnlyTheReportThatItNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fleetOfOne(t)
		server := rpctest.Start(t, func(r grpc.ServiceRegistrar) {
			pb.RegisterInventoryServiceServer(r, inventoryServer{reports: f.Inventory})
		})
		conn := server.Dial(t)
		confirms := func(conn *grpc.ClientConn, name string, sequence uint64) bool {
			response, err := pb.NewInventoryServiceClient(conn).ConfirmInventory(t.Context(), &pb.ConfirmInventoryRequest{NodeName: name, Sequence: sequence})
			require.NoError(t, err)
			return response.GetConfirmed()
		}
		assert.False(t, confirms(conn, "a", 0), "nothing has been reported")
		require.NoError(t, send(t.Context(), conn, &pb.ReportInventoryRequest{NodeName: "a", Inventory: inventoryOf(2), Sequence: 2}))
		require.NoError(t, send(t.Context(), conn, &pb.ReportInventoryRequest{NodeName: "a", Inventory: inventoryOf(1), Sequence: 1}))
		time.Sleep(node.ReportTTL)
		assert.False(t, confirms(conn, "a", 1))
		assert.False(t, confirms(conn, "b", 2))
		assert.False(t, confirms(server.Dial(t), "a", 2), "that is another session")
		_, decision := f.Explain("a")
		require.Equal(t, "the probe has been silent for 5 minutes", decision.Hardware.Unknown)

		assert.True(t, confirms(conn, "a", 2))
		view, decision := f.Explain("a")
		assert.Empty(t, decision.Hardware.Unknown)
		assert.Len(t, view.Machine.Devices, 2, "the report that was overtaken is ignored")
	})
}

func TestAProbeCountsAsConnectedBetweenItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fleetOfOne(t)
		server := rpctest.Start(t, func(r grpc.ServiceRegistrar) {
			pb.RegisterInventoryServiceServer(r, inventoryServer{reports: f.Inventory})
		})
		ctx, stop := context.WithCancel(t.Context())
		go probe.Stream{
			Client: rpc.ClientOptions{Insecure: true, Dialer: server.DialContext}, Address: "127.0.0.1:1", NodeName: "a",
			Feed: probe.NewFeed(inventoryOf(1)), Failed: func(err error) { t.Error(err) },
		}.Run(ctx)
		time.Sleep(time.Hour)
		f.Inventory.DropDisconnected()
		_, decision := f.Explain("a")
		assert.Empty(t, decision.Hardware.Unknown)

		stop()
		synctest.Wait()
		f.Inventory.DropDisconnected()
		_, decision = f.Explain("a")
		assert.Equal(t, "the probe has not reported", decision.Hardware.Unknown)
	})
}
