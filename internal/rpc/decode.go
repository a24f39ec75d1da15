package rpc

import (
	"context"
	"slices"

	"google.golang.org/grpc"
)

type decoderKey struct{}

// deferDecoding changes a service so that each unary request is decoded by the decode interceptor, after the caller has
// been checked. gRPC normally decodes before any interceptor runs, which would let a caller with no token make the
// server allocate gigabytes for a request full of empty messages.
func deferDecoding(description grpc.ServiceDesc) *grpc.ServiceDesc {
	description.Methods = slices.Clone(description.Methods)
	for i, method := range description.Methods {
		description.Methods[i].Handler = func(service any, ctx context.Context, decoder func(any) error, chain grpc.UnaryServerInterceptor) (any, error) {
			return method.Handler(service, context.WithValue(ctx, decoderKey{}, decoder), func(any) error { return nil }, chain)
		}
	}
	return &description
}

func decode(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if decoder, late := ctx.Value(decoderKey{}).(func(any) error); late {
		if err := decoder(request); err != nil {
			return nil, err
		}
	}
	return handler(ctx, request)
}
