package rpc

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// interceptors returns the one chain, outermost first. Metrics and logging come before the rest so
// that they see refusals and panics too.
func interceptors(metrics *grpcprom.ServerMetrics, callers authorizer) []grpc.ServerOption {
	logger := logging.LoggerFunc(func(ctx context.Context, level logging.Level, message string, fields ...any) {
		slog.Log(ctx, slog.Level(level), message, fields...)
	})
	logged := []logging.Option{logging.WithLogOnEvents(logging.FinishCall), logging.WithLevels(levelOf)}
	recovered := recovery.WithRecoveryHandlerContext(reportPanic)

	unary := []grpc.UnaryServerInterceptor{
		metrics.UnaryServerInterceptor(),
		logging.UnaryServerInterceptor(logger, logged...),
		recovery.UnaryServerInterceptor(recovered),
		callers.unary,
		decode,
	}
	stream := []grpc.StreamServerInterceptor{
		metrics.StreamServerInterceptor(),
		logging.StreamServerInterceptor(logger, logged...),
		recovery.StreamServerInterceptor(recovered),
		callers.stream,
	}
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(unary...), grpc.ChainStreamInterceptor(stream...)}
}

// levelOf chooses the log level for a finished call. Successful calls and the usual ends of streams are logged only at
// debug level.
func levelOf(code codes.Code) logging.Level {
	switch code {
	case codes.Internal, codes.Unknown, codes.DataLoss:
		return logging.LevelError
	case codes.InvalidArgument, codes.Unauthenticated, codes.PermissionDenied, codes.ResourceExhausted:
		return logging.LevelWarn
	default:
		return logging.LevelDebug
	}
}

func reportPanic(ctx context.Context, value any) error {
	slog.ErrorContext(ctx, "a call panicked", "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
	return status.Error(codes.Internal, "internal error; see the server's log")
}
