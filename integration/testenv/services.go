package testenv

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Service is one of the real services, from bin/, on addresses that it keeps across restarts.
type Service struct {
	*Process

	// Address serves gRPC, and MetricsAddress HTTP.
	Address, MetricsAddress string

	kind    rpc.Service
	cluster *Cluster
}

// StartServices starts an executor, and a planner that uses it and has the extra flags.
func (c *Cluster) StartServices(plannerFlags ...string) (planner, executor *Service) {
	c.t.Helper()
	executor = c.StartExecutor()
	return c.StartPlanner(append([]string{"--executor=" + executor.Address}, plannerFlags...)...), executor
}

// StartExecutor starts an executor with extra flags, and waits until it is ready.
func (c *Cluster) StartExecutor(flags ...string) *Service {
	c.t.Helper()
	return c.startService(rpc.Executor, "muster-executor", "", "/readyz", flags)
}

// StartPlanner starts a planner with extra flags, such as "--executor=" + executor.Address. It waits
// only until the planner listens, because being ready may take reports; WaitReady waits for that.
func (c *Cluster) StartPlanner(flags ...string) *Service {
	c.t.Helper()
	return c.startService(rpc.Planner, "muster-planner", "", "/healthz", flags)
}

// StartProbe starts a node's probe with extra flags, such as --planner and --sysroot, and waits until it listens.
func (c *Cluster) StartProbe(node string, flags ...string) *Service {
	c.t.Helper()
	return c.startService(rpc.Probe, "muster-probe", node, "/healthz", append([]string{"--node-name=" + node}, flags...))
}

// StartProvisioner starts a node's provisioner with extra flags, such as --planner and --sysroot, and waits until it listens.
func (c *Cluster) StartProvisioner(node string, flags ...string) *Service {
	c.t.Helper()
	return c.startService(rpc.Provisioner, "muster-provisioner", node, "/healthz", append([]string{"--node-name=" + node}, flags...))
}

func (c *Cluster) startService(kind rpc.Service, binary, node, startedPath string, flags []string) *Service {
	c.t.Helper()
	s := &Service{Address: FreeAddress(), MetricsAddress: FreeAddress(), kind: kind, cluster: c}
	addresses := []string{"--metrics-listen=" + s.MetricsAddress}
	if kind.Port != 0 {
		addresses = append(addresses, "--listen="+s.Address)
	}
	s.Process = c.Run(filepath.Join(c.Bin, binary), slices.Concat(c.securityFlags(kind, node), addresses, flags)...)
	s.ready = s.answers(startedPath)
	Check(c.t, s.await(c.t.Context(), s.ready))
	return s
}

// WaitReady waits until /readyz answers.
func (s *Service) WaitReady(ctx context.Context) error { return s.await(ctx, s.answers("/readyz")) }

// Metrics returns the text of /metrics.
func (s *Service) Metrics(ctx context.Context) (string, error) {
	return s.get(ctx, "/metrics")
}

// AwaitMetric waits until a service's metrics include a whole line, such as "nodemuster_leader 1".
func (c *Cluster) AwaitMetric(s *Service, line string) {
	c.t.Helper()
	Eventually(c.t, func(t *assert.CollectT) {
		metrics, err := s.Metrics(c.t.Context())
		require.NoError(t, err)
		require.Contains(t, metrics, "\n"+line+"\n")
	})
}

// Dial returns a connection to a service, which is closed when the test ends. After Install it calls
// a planner as a viewer, and an executor as the planner.
func (c *Cluster) Dial(s *Service) *grpc.ClientConn {
	c.t.Helper()
	account := ViewerAccount
	if s.kind == rpc.Executor {
		account = rpc.Planner.Name
	}
	options := c.Credentials(s.kind, account, "")
	conn, err := options.Dial(s.kind, s.Address)
	Check(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// ApplyActions sends actions to an executor in one batch, and returns their results in the same order.
func ApplyActions(t T, executor pb.ExecutorServiceClient, actions ...*pb.Action) []*pb.ApplyResponse {
	t.Helper()
	stream, err := executor.Apply(t.Context(), &pb.ApplyRequest{Actions: actions})
	Check(t, err)
	results := make([]*pb.ApplyResponse, len(actions))
	for range actions {
		result, err := stream.Recv()
		Check(t, err)
		results[result.GetIndex()] = result
	}
	return results
}

func (s *Service) answers(path string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := s.get(ctx, path)
		return err
	}
}

func (s *Service) get(ctx context.Context, path string) (string, error) {
	authority, secured := s.cluster.authorities[s.kind]
	if !secured {
		return get(ctx, http.DefaultTransport, "http://"+s.MetricsAddress+path)
	}
	transport, err := rest.TransportFor(&rest.Config{
		BearerToken:     s.cluster.Config.BearerToken,
		TLSClientConfig: rest.TLSClientConfig{CAFile: authority, ServerName: s.kind.Name},
	})
	if err != nil {
		return "", err
	}
	return get(ctx, transport, "https://"+s.MetricsAddress+path)
}

func get(ctx context.Context, transport http.RoundTripper, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}
