// Package validation checks requests against their protovalidate rules. It is apart from package
// rpc so that the probe, whose requests have no fields, spares every node CEL's 5 MiB.
package validation

import (
	"buf.build/go/protovalidate"
	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Check returns the first fault alone. A list of all of them can be far larger than the request.
func Check(request proto.Message) error {
	return protovalidate.Validate(request, protovalidate.WithFailFast())
}

type validator struct{}

func (validator) Validate(request proto.Message, _ ...protovalidate.ValidationOption) error {
	return Check(request)
}

// Interceptor ends the chain of a server whose requests have fields.
func Interceptor() rpc.Interceptor {
	return rpc.Interceptor{Unary: middleware.UnaryServerInterceptor(validator{}), Stream: middleware.StreamServerInterceptor(validator{})}
}
