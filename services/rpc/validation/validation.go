// Package validation checks requests against their protovalidate rules. It is apart from package
// rpc so that the probe, whose requests have no fields, spares every node CEL's 5 MiB.
package validation

import (
	"buf.build/go/protovalidate"
	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"

	"github.com/nodemuster/nodemuster/services/rpc"
)

// Interceptor ends the chain of a server whose requests have fields.
func Interceptor() rpc.Interceptor {
	return rpc.Interceptor{
		Unary:  middleware.UnaryServerInterceptor(protovalidate.GlobalValidator),
		Stream: middleware.StreamServerInterceptor(protovalidate.GlobalValidator),
	}
}
