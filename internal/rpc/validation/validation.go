// Package validation checks requests against their protovalidate rules. It is separate from package rpc so that the
// probe, whose requests have no fields, does not link CEL, which would cost 5 MiB on every node.
package validation

import (
	"buf.build/go/protovalidate"
	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Check validates a request, and reports only the first violation. A list of all of them could be far larger than the
// request.
func Check(request proto.Message) error {
	return protovalidate.Validate(request, protovalidate.WithFailFast())
}

type validator struct{}

func (validator) Validate(request proto.Message, _ ...protovalidate.ValidationOption) error {
	return Check(request)
}

// Interceptor validates each request. It should be the last in the chain.
func Interceptor() rpc.Interceptor {
	return rpc.Interceptor{Unary: middleware.UnaryServerInterceptor(validator{}), Stream: middleware.StreamServerInterceptor(validator{})}
}
