// Package rpctest serves gRPC in memory through the real interceptor chain. It opens no socket, so
// it works inside testing/synctest.
package rpctest

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Server is a running in-memory server.
type Server struct {
	*rpc.Server

	listener *bufconn.Listener
	stop     func()
}

// Serve starts a server with the services that register adds, and returns a connection to it.
// Both end with the test.
func Serve(tb testing.TB, register func(grpc.ServiceRegistrar)) *grpc.ClientConn {
	tb.Helper()
	return Start(tb, register).Dial(tb)
}

// Start starts a ready server with the services that register adds. It ends with the test.
func Start(tb testing.TB, register func(grpc.ServiceRegistrar)) *Server {
	tb.Helper()
	options := rpc.NewServerOptions(rpc.Planner)
	options.Insecure = true
	return StartWith(tb, options, register)
}

// StartWith is Start with other options than --insecure.
func StartWith(tb testing.TB, options *rpc.ServerOptions, register func(grpc.ServiceRegistrar)) *Server {
	tb.Helper()
	server, err := rpc.NewServer(options)
	require.NoError(tb, err)
	register(server)
	server.SetReady(true)

	listener := bufconn.Listen(32 << 10)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(tb, server.ServeGRPC(ctx, listener)) })
	s := &Server{Server: server, listener: listener, stop: func() { cancel(); serving.Wait() }}
	tb.Cleanup(s.stop)
	return s
}

// Stop stops the server as SIGTERM would, and waits for it.
func (s *Server) Stop() { s.stop() }

// DialContext connects to the server whatever the address. It is for rpc.ClientOptions.Dialer.
func (s *Server) DialContext(ctx context.Context, _ string) (net.Conn, error) {
	return s.listener.DialContext(ctx)
}

// Dial returns a new connection, which ends with the test.
func (s *Server) Dial(tb testing.TB) *grpc.ClientConn {
	tb.Helper()
	return s.DialWith(tb, rpc.ClientOptions{Insecure: true})
}

// DialWith is Dial with other options than --insecure.
func (s *Server) DialWith(tb testing.TB, options rpc.ClientOptions) *grpc.ClientConn {
	tb.Helper()
	options.Dialer = s.DialContext
	conn, err := options.Dial(rpc.Planner, "127.0.0.1:1")
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	return conn
}
