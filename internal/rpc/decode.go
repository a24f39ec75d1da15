package rpc

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/nodemuster/nodemuster/internal/rpc/validation"
)

type receiverKey struct{}

// deferDecoding changes a service so that each request is decoded only once its caller and its size have been checked.
// gRPC normally decodes before any interceptor runs, which would let a caller with no token make the server allocate
// gigabytes for a request full of empty messages.
func deferDecoding(description grpc.ServiceDesc) *grpc.ServiceDesc {
	description.Methods, description.Streams = slices.Clone(description.Methods), slices.Clone(description.Streams)
	for i, method := range description.Methods {
		description.Methods[i].Handler = func(service any, ctx context.Context, receive func(any) error, chain grpc.UnaryServerInterceptor) (any, error) {
			return method.Handler(service, context.WithValue(ctx, receiverKey{}, receive), func(any) error { return nil }, chain)
		}
	}
	for i, method := range description.Streams {
		description.Streams[i].Handler = func(service any, stream grpc.ServerStream) error {
			return method.Handler(service, checkedStream{stream})
		}
	}
	return &description
}

// decode is the last interceptor of a unary call. It also encodes the answer.
func decode(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if receive, late := ctx.Value(receiverKey{}).(func(any) error); late {
		if err := receiveChecked(receive, request); err != nil {
			return nil, err
		}
	}
	answer, err := handler(ctx, request)
	if err != nil {
		return nil, err
	}
	return unreadUnary.encode(ctx, answer)
}

type checkedStream struct{ grpc.ServerStream }

func (s checkedStream) RecvMsg(request any) error {
	return receiveChecked(s.ServerStream.RecvMsg, request)
}

func (s checkedStream) SendMsg(answer any) error {
	encoded, err := unreadStreamed.encode(s.Context(), answer)
	if err != nil {
		return err
	}
	return s.ServerStream.SendMsg(encoded)
}

// receiveChecked receives a request as the unknown fields of an Empty, and decodes it if it is valid. A handler that
// passes an Empty itself wants those bytes.
func receiveChecked(receive func(any) error, request any) error {
	message, isMessage := request.(proto.Message)
	if _, wantsBytes := request.(*emptypb.Empty); wantsBytes || !isMessage {
		return receive(request)
	}
	var encoded emptypb.Empty
	if err := receive(&encoded); err != nil {
		return err
	}
	if err := validation.Decode(encoded.ProtoReflect().GetUnknown(), message); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return nil
}
