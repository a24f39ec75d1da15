package rpc_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

// inbox records the node of each report's caller, and panics at a report from "panic".
type inbox struct {
	pb.UnimplementedInventoryServiceServer

	callers chan string
}

func newInbox() *inbox { return &inbox{callers: make(chan string, 100)} }

func (i *inbox) register(server grpc.ServiceRegistrar) { pb.RegisterInventoryServiceServer(server, i) }

func (i *inbox) ReportInventory(stream pb.InventoryService_ReportInventoryServer) error {
	for {
		report, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&pb.ReportInventoryResponse{})
		} else if err != nil {
			return err
		}
		if report.GetNodeName() == "panic" {
			panic("a secret")
		}
		node, authenticated := rpc.CallerNode(stream.Context())
		if !authenticated {
			node = "anybody"
		}
		i.callers <- node
	}
}

func open(t *testing.T, conn *grpc.ClientConn) pb.InventoryService_ReportInventoryClient {
	t.Helper()
	stream, err := pb.NewInventoryServiceClient(conn).ReportInventory(t.Context())
	require.NoError(t, err)
	return stream
}

// finish sends a last report, and returns how the stream ended.
func finish(stream pb.InventoryService_ReportInventoryClient, node string) *status.Status {
	_ = stream.Send(&pb.ReportInventoryRequest{NodeName: node}) // CloseAndRecv has the reason.
	_, err := stream.CloseAndRecv()
	return status.Convert(err)
}

func TestChain(t *testing.T) {
	reports := newInbox()
	conn := rpctest.Serve(t, reports.register)
	for name, test := range map[string]struct {
		node    string
		code    codes.Code
		message string
	}{
		"a valid message reaches the handler":      {"a", codes.OK, ""},
		"an invalid one is refused with its field": {"", codes.InvalidArgument, "node_name: must be at least 1 characters"},
		"a panic costs one call and shows nothing": {"panic", codes.Internal, "internal error; see the server's log"},
	} {
		t.Run(name, func(t *testing.T) {
			ended := finish(open(t, conn), test.node)
			assert.Equal(t, test.code, ended.Code())
			assert.Equal(t, test.message, ended.Message())
		})
	}
	require.Len(t, reports.callers, 1)
	assert.Equal(t, "anybody", <-reports.callers)
}

func TestHealthFollowsReadiness(t *testing.T) {
	server := rpctest.Start(t, newInbox().register)
	client := grpc_health_v1.NewHealthClient(server.Dial(t))
	for ready, want := range map[bool]string{false: "NOT_SERVING", true: "SERVING"} {
		server.SetReady(ready)
		for _, service := range []string{"", "nodemuster.v1.InventoryService"} {
			response, err := client.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
			require.NoError(t, err)
			assert.Equal(t, want, response.GetStatus().String())
		}
	}
}

func TestAnIdleStreamDoesNotHoldUpAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := rpctest.Start(t, newInbox().register)
		stream := open(t, server.Dial(t))
		synctest.Wait()

		began := time.Now()
		server.Stop()
		assert.Equal(t, 500*time.Millisecond, time.Since(began))
		assert.Equal(t, codes.Unavailable, finish(stream, "a").Code())
	})
}

func TestPlaintextStaysOnLoopback(t *testing.T) {
	for address, allowed := range map[string]bool{
		"127.0.0.1:1": true, "127.8.8.8:1": true, "[::1]:1": true, "localhost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "localhost.example.com:1": false, "127.0.0.1.example.com:1": false,
	} {
		t.Run(address, func(t *testing.T) {
			check := func(prefix string, err error) {
				t.Helper()
				if allowed {
					assert.NoError(t, err)
				} else {
					assert.EqualError(t, err, prefix+`"`+address+`" is not a loopback address`)
				}
			}
			newServer := func(service rpc.Service, insecure bool, listen, metricsListen string) error {
				_, err := rpc.NewServer(&rpc.ServerOptions{
					Service: service, ClientOptions: rpc.ClientOptions{Insecure: insecure}, Listen: listen, MetricsListen: metricsListen,
				})
				return err
			}
			check("--insecure is refused: --listen: ", newServer(rpc.Executor, true, address, "localhost:2"))
			check("--insecure is refused: --metrics-listen: ", newServer(rpc.Planner, true, "localhost:2", address))
			check("the probe cannot check its callers: --listen: ", newServer(rpc.Probe, false, address, "localhost:2"))
			check("--insecure is refused: ", (&rpc.ClientOptions{Insecure: true}).Check(address))
		})
	}
}

func TestNothingIsOpenByOmission(t *testing.T) {
	_, err := rpc.NewServer(rpc.NewServerOptions(rpc.Executor))
	require.EqualError(t, err, "a server needs a certificate and a way to check its callers, or else --insecure")

	_, err = new(rpc.ClientOptions).Dial(rpc.Planner, "127.0.0.1:1")
	require.EqualError(t, err, "calling 127.0.0.1:1 takes --token-file or, on loopback, --insecure")

	_, authenticated := rpc.CallerNode(context.Background())
	assert.False(t, authenticated)
}
