package rpc_test

import (
	"context"
	"crypto/tls"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/client-go/util/cert"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

// reviewer takes a token for the name of a node, good for an hour, and authorises with its verdict.
type reviewer struct {
	expires time.Time
	verdict atomic.Uint32
	asked   atomic.Int32
}

func (r *reviewer) Authenticate(_ context.Context, token, _ string) (rpc.Caller, error) {
	return rpc.Caller{Node: token, Expires: r.expires}, nil
}

func (r *reviewer) Authorize(_ context.Context, _ rpc.Caller, permission rpc.Permission) error {
	r.asked.Add(1)
	return status.Error(codes.Code(r.verdict.Load()), permission.String())
}

type securedServer struct {
	*rpctest.Server

	reviewer reviewer
	reports  *inbox
	ca       string
}

func startSecured(t *testing.T) *securedServer {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(rpc.Planner.Name, nil, nil)
	require.NoError(t, err)
	pair, err := tls.X509KeyPair(certificate, key)
	require.NoError(t, err)
	s := &securedServer{reviewer: reviewer{expires: time.Now().Add(time.Hour)}, reports: newInbox(), ca: string(certificate)}
	options := rpc.NewServerOptions(rpc.Planner)
	options.Reviewer = &s.reviewer
	options.Certificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }
	s.Server = rpctest.StartWith(t, options, func(server grpc.ServiceRegistrar) {
		s.reports.register(server)
		pb.RegisterPlannerServiceServer(server, pb.UnimplementedPlannerServiceServer{})
		pb.RegisterProbeServiceServer(server, pb.UnimplementedProbeServiceServer{})
	})
	return s
}

func (s *securedServer) dial(t *testing.T, token string) *grpc.ClientConn {
	t.Helper()
	return s.DialWith(t, rpc.ClientOptions{CA: rpc.Fixed(s.ca), Token: rpc.Fixed(token)})
}

func TestAuthorizer(t *testing.T) {
	s := startSecured(t)

	t.Run("the node comes from the token, not from the message", func(t *testing.T) {
		require.NoError(t, finish(open(t, s.dial(t, "a")), "b").Err())
		assert.Equal(t, "a", <-s.reports.callers)
	})
	t.Run("a call with no token is refused", func(t *testing.T) {
		assert.EqualError(t, finish(open(t, s.dial(t, "")), "a").Err(),
			"rpc error: code = Unauthenticated desc = no token: send a bearer token with the audience nodemuster-planner")
	})
	t.Run("and its request is never decoded", func(t *testing.T) {
		notText := wrapperspb.Bytes([]byte{0xff})
		err := s.dial(t, "").Invoke(t.Context(), pb.PlannerService_GetNode_FullMethodName, notText, &emptypb.Empty{})
		assert.Equal(t, codes.Unauthenticated, status.Code(err))
		err = s.dial(t, "a").Invoke(t.Context(), pb.PlannerService_GetNode_FullMethodName, notText, &emptypb.Empty{})
		assert.ErrorContains(t, err, "invalid UTF-8")
	})
	t.Run("a health check needs none", func(t *testing.T) {
		response, err := grpc_health_v1.NewHealthClient(s.dial(t, "")).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		require.NoError(t, err)
		assert.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, response.GetStatus())
	})
	t.Run("a method outside the table is denied", func(t *testing.T) {
		err := s.dial(t, "a").Invoke(t.Context(), pb.ProbeService_GetInventory_FullMethodName, &emptypb.Empty{}, &emptypb.Empty{})
		assert.EqualError(t, err, `rpc error: code = PermissionDenied desc = no permission covers the method "/nodemuster.v1.ProbeService/GetInventory"`)
	})
	t.Run("a certificate for another name is refused", func(t *testing.T) {
		conn := s.DialWith(t, rpc.ClientOptions{CA: rpc.Fixed(s.ca), Token: rpc.Fixed("a"), ServerName: rpc.Executor.Name})
		_, err := pb.NewInventoryServiceClient(conn).ReportInventory(t.Context())
		assert.ErrorContains(t, err, "certificate is valid for nodemuster-planner, not nodemuster-executor")
	})
	t.Run("a plaintext client is refused", func(t *testing.T) {
		_, err := pb.NewInventoryServiceClient(s.Dial(t)).ReportInventory(t.Context())
		assert.Equal(t, codes.Unavailable, status.Code(err))
	})
}

func TestClientFilesAreReadAgain(t *testing.T) {
	s := startSecured(t)
	ca, token := filepath.Join(t.TempDir(), "ca"), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(ca, nil, 0o600))
	conn := s.DialWith(t, rpc.ClientOptions{CA: rpc.File(ca), Token: rpc.File(token)})
	_, err := pb.NewInventoryServiceClient(conn).ReportInventory(t.Context())
	require.ErrorContains(t, err, "hold no PEM certificate")

	require.NoError(t, os.WriteFile(ca, []byte(s.ca), 0o600))
	for _, node := range []string{"a", "b"} {
		require.NoError(t, os.WriteFile(token, []byte(node+"\r\n"), 0o600))
		stream, err := pb.NewInventoryServiceClient(conn).ReportInventory(t.Context(), grpc.WaitForReady(true))
		require.NoError(t, err)
		require.NoError(t, finish(stream, node).Err())
		assert.Equal(t, node, <-s.reports.callers)
	}
}

func TestLongStreamsAreCheckedAgain(t *testing.T) {
	for name, test := range map[string]struct {
		verdict codes.Code
		after   time.Duration
		want    *status.Status
	}{
		"a stream that keeps its right goes on":        {codes.OK, 59 * time.Minute, nil},
		"one that loses it ends":                       {codes.PermissionDenied, 10*time.Minute + 1, status.New(codes.PermissionDenied, "create inventories.rpc.nodemuster.io")},
		"one whose token expires ends":                 {codes.OK, time.Hour + 1, status.New(codes.Unauthenticated, "the token has expired")},
		"an API server that is down ends none":         {codes.Unavailable, 59 * time.Minute, nil},
		"but it does not lengthen the life of a token": {codes.Unavailable, time.Hour + 1, status.New(codes.Unauthenticated, "the token has expired")},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := startSecured(t)
				stream := open(t, s.dial(t, "a"))
				synctest.Wait()
				s.reviewer.verdict.Store(uint32(test.verdict))
				time.Sleep(test.after)

				ended := finish(stream, "a")
				assert.Equal(t, test.want.String(), ended.String())
				assert.Equal(t, test.want == nil, len(s.reports.callers) == 1, "whether the last report arrived")

				asked := s.reviewer.asked.Load()
				time.Sleep(time.Hour)
				assert.Equal(t, asked, s.reviewer.asked.Load(), "reviews after the end")
			})
		})
	}
}

func TestEveryMethodBeyondLoopbackNeedsAPermission(t *testing.T) {
	var authenticatedCaller int
	protoregistry.GlobalFiles.RangeFilesByPackage("nodemuster.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := "/" + string(service.FullName()) + "/" + string(service.Methods().Get(j).Name())
				access, _ := rpc.AccessTo(method)
				assert.False(t, access.Public, method)
				assert.Equal(t, service.Name() == "ProbeService", access.Permission == rpc.Permission{}, method)
				authenticatedCaller++
			}
		}
		return true
	})
	assert.GreaterOrEqual(t, authenticatedCaller, 4)
}
