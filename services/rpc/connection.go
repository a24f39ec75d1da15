package rpc

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

// Connection describes the one that carries a call: a context that ends with it, and a number that is higher for a later one.
func Connection(call context.Context) (lifetime context.Context, number uint64) {
	c := call.Value(connectionKey{}).(*connection)
	return c.lifetime, c.number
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
	number   uint64
	lifetime context.Context
	end      context.CancelFunc
	turn     sync.Mutex
}

// connections is a stats.Handler, which is gRPC's only hook on the life of a connection.
type connections struct{ accepted atomic.Uint64 }

func (all *connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	c := &connection{number: all.accepted.Add(1)}
	c.lifetime, c.end = context.WithCancel(context.Background())
	return context.WithValue(ctx, connectionKey{}, c)
}

func (*connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		ctx.Value(connectionKey{}).(*connection).end()
	}
}

func (*connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (*connections) HandleRPC(context.Context, stats.RPCStats) {}
