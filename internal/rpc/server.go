package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
)

// maxMessageBytes is a little above the largest valid request, which is a plan of 32 MiB. A request that is just over
// its limit then reaches the handler, which gives a clearer error than gRPC does.
const maxMessageBytes = 36 << 20

// Server is a service's gRPC server, with reflection and health, and its HTTP server for metrics.
// It starts out not ready.
type Server struct {
	options     ServerOptions
	callers     authorizer
	tls         *tls.Config // nil for plaintext
	grpc        *grpc.Server
	health      *health.Server
	registry    *prometheus.Registry
	connections connections
}

// NewServer checks the options and returns a server that does not listen yet.
func NewServer(options *ServerOptions) (*Server, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	metrics := grpcprom.NewServerMetrics()
	s := &Server{options: *options, health: health.NewServer(), registry: prometheus.NewRegistry()}
	s.connections.presences = newPresences()
	s.registry.MustRegister(metrics, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	transport := insecure.NewCredentials()
	readBuffer := 2 << 10
	if options.secured() {
		s.callers = authorizer{reviewer: options.Reviewer, audience: options.Service.Name}
		s.tls = &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: options.Certificate, SessionTicketsDisabled: true}
		transport = credentials.NewTLS(s.tls)
		readBuffer = 0 // TLS has a read buffer of its own.
	}
	s.grpc = grpc.NewServer(append(interceptors(metrics, s.callers),
		grpc.Creds(transport),
		grpc.ConnectionTimeout(connectionTimeout),
		grpc.MaxHeaderListSize(64<<10),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		// Most of a planner's connections carry one small call.
		grpc.ReadBufferSize(readBuffer),
		grpc.StatsHandler(&s.connections),
		// With dynamic windows, gRPC would send a ping after each message to estimate the bandwidth.
		grpc.StaticStreamWindowSize(1<<20),
		grpc.StaticConnWindowSize(4<<20),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * time.Minute, Timeout: 20 * time.Second, MaxConnectionAge: options.Service.connectionAge}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}),
		grpc.ForceServerCodecV2(answerCodec{encoding.GetCodecV2(proto.Name)}),
		grpc.WaitForHandlers(true),
	)...)
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	s.SetReady(false)
	return s, nil
}

// RegisterService implements grpc.ServiceRegistrar.
func (s *Server) RegisterService(description *grpc.ServiceDesc, implementation any) {
	s.grpc.RegisterService(deferDecoding(*description), implementation)
	s.health.SetServingStatus(description.ServiceName, s.status())
}

// Registry holds what /metrics shows.
func (s *Server) Registry() *prometheus.Registry { return s.registry }

// Serve listens on the options' addresses until ctx ends, and then stops gracefully and returns nil.
func (s *Server) Serve(ctx context.Context) error {
	var config net.ListenConfig
	scrapes, err := config.Listen(context.WithoutCancel(ctx), "tcp", s.options.MetricsListen)
	if err != nil {
		return fmt.Errorf("--metrics-listen: %w", err)
	}
	if s.options.Service.Port == 0 {
		slog.InfoContext(ctx, "listening", "http", scrapes.Addr().String(), "version", Version())
		return s.serveHTTP(ctx, scrapes)
	}
	calls, err := config.Listen(context.WithoutCancel(ctx), "tcp", s.options.Listen)
	if err != nil {
		return errors.Join(fmt.Errorf("--listen: %w", err), scrapes.Close())
	}
	slog.InfoContext(ctx, "listening", "grpc", calls.Addr().String(), "http", scrapes.Addr().String(), "version", Version())
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.ServeGRPC(ctx, calls) })
	group.Go(func() error { return s.serveHTTP(ctx, scrapes) })
	return group.Wait()
}

// ServeGRPC is Serve for gRPC alone, on the given listener.
func (s *Server) ServeGRPC(ctx context.Context, listener net.Listener) error {
	if s.options.Service.presence {
		shared := shareListener(listener, &s.connections)
		defer shared.running.Wait() // gRPC closes its listener, however it stops.
		listener = shared
	}
	failed := make(chan error, 1)
	go func() { failed <- s.grpc.Serve(listener) }()
	select {
	case err := <-failed:
		s.grpc.Stop()
		return err
	case <-ctx.Done():
	}
	s.health.Shutdown()
	cutOff := time.AfterFunc(s.options.Service.drain, s.grpc.Stop)
	defer cutOff.Stop()
	s.grpc.GracefulStop()
	// Serve returns ErrServerStopped if the server was stopped before it started, which is not a failure.
	if err := <-failed; !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

func (s *Server) serveHTTP(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s.httpHandler(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	if s.tls != nil {
		listener = tls.NewListener(listener, s.tls)
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
