package rpc

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/stats"
)

// connectionTimeout is how long a new connection has to show that it is one of our clients.
const connectionTimeout = 30 * time.Second

// Connection identifies the connection that carries a call.
type Connection struct {
	// Number is higher for a connection that was accepted later.
	Number uint64
	// Closed is closed when the connection ends.
	Closed <-chan struct{}
}

// IsOpen reports whether the client is still connected.
func (c Connection) IsOpen() bool {
	select {
	case <-c.Closed:
		return false
	default:
		return true
	}
}

// ConnectionOf returns the connection of a call to one of our servers.
func ConnectionOf(call context.Context) Connection {
	return call.Value(connectionKey{}).(taggedConnection).Connection
}

type connectionKey struct{}

// taggedConnection is stored in the context of a gRPC connection, and so in that of each of its calls.
type taggedConnection struct {
	Connection

	closed    chan<- struct{}
	presences *presences
}

// connections numbers a server's connections. It is a stats.Handler, which is gRPC's only hook on the life of one.
type connections struct {
	accepted  atomic.Uint64
	presences *presences
}

func (all *connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	closed := make(chan struct{})
	return context.WithValue(ctx, connectionKey{}, taggedConnection{Connection{all.accepted.Add(1), closed}, closed, all.presences})
}

func (*connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		close(ctx.Value(connectionKey{}).(taggedConnection).closed)
	}
}

func (*connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (*connections) HandleRPC(context.Context, stats.RPCStats) {}
