package rpc

import (
	"context"

	"google.golang.org/grpc/stats"
)

// Connection returns a context that ends when the connection that carries a call does.
func Connection(call context.Context) context.Context {
	return call.Value(connectionKey{}).(connection).lifetime
}

type connectionKey struct{}

type connection struct {
	lifetime context.Context
	end      context.CancelFunc
}

// connections is a stats.Handler, which is gRPC's only hook on the life of a connection.
type connections struct{}

func (connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	var c connection
	c.lifetime, c.end = context.WithCancel(context.Background())
	return context.WithValue(ctx, connectionKey{}, c)
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		ctx.Value(connectionKey{}).(connection).end()
	}
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (connections) HandleRPC(context.Context, stats.RPCStats) {}
