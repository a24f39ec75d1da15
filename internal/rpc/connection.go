package rpc

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc/stats"
)

// Connection identifies the connection that carries a call.
type Connection struct {
	// Number is higher for a connection that was accepted later.
	Number uint64
	// Closed is closed when the connection ends.
	Closed chan struct{}
}

// ConnectionOf returns the connection of a call to one of our servers.
func ConnectionOf(call context.Context) Connection { return call.Value(connectionKey{}).(Connection) }

type connectionKey struct{}

// connections is a stats.Handler, which is gRPC's only hook on the life of a connection.
type connections struct{ accepted atomic.Uint64 }

func (all *connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, connectionKey{}, Connection{Number: all.accepted.Add(1), Closed: make(chan struct{})})
}

func (*connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		close(ConnectionOf(ctx).Closed)
	}
}

func (*connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (*connections) HandleRPC(context.Context, stats.RPCStats) {}
