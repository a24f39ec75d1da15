package rpc

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

// Connection is a caller's.
type Connection struct {
	Lifetime context.Context
	// Number is higher for a later one.
	Number uint64
}

// IsOpen is false for the zero Connection.
func (c Connection) IsOpen() bool { return c.Lifetime != nil && c.Lifetime.Err() == nil }

// ConnectionOf returns the one that carries a call.
func ConnectionOf(call context.Context) Connection {
	return call.Value(connectionKey{}).(*connection).Connection
}

// InOrder runs a call's effect, unless the caller has given up on it. gRPC ends such a call before it
// starts the connection's next, so the effects of a caller that makes one call at a time are in order.
func InOrder(call context.Context, effect func()) error {
	c := call.Value(connectionKey{}).(*connection)
	c.turn.Lock()
	defer c.turn.Unlock()
	if err := call.Err(); err != nil {
		return status.FromContextError(err).Err()
	}
	effect()
	return nil
}

type connectionKey struct{}

type connection struct {
	Connection

	end  context.CancelFunc
	turn sync.Mutex
}

// connections is a stats.Handler, which is gRPC's only hook on the life of a connection.
type connections struct{ accepted atomic.Uint64 }

func (all *connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	c := &connection{Connection: Connection{Number: all.accepted.Add(1)}}
	c.Lifetime, c.end = context.WithCancel(context.Background())
	return context.WithValue(ctx, connectionKey{}, c)
}

func (*connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		ctx.Value(connectionKey{}).(*connection).end()
	}
}

func (*connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (*connections) HandleRPC(context.Context, stats.RPCStats) {}
