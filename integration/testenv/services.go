package testenv

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Service is one of the three real services, from bin/, on addresses that it keeps across restarts.
type Service struct {
	*Process

	// Address serves gRPC, and MetricsAddress HTTP.
	Address, MetricsAddress string

	kind    rpc.Service
	cluster *Cluster
}

// StartExecutor starts an executor with extra flags, and waits until it is ready.
func (c *Cluster) StartExecutor(ctx context.Context, flags ...string) (*Service, error) {
	return c.startService(ctx, rpc.Executor, "muster-executor", "", "/readyz", flags)
}

// StartPlanner starts a planner with extra flags, such as "--executor=" + executor.Address. It waits
// only until the planner listens, because being ready may take reports; WaitReady waits for that.
func (c *Cluster) StartPlanner(ctx context.Context, flags ...string) (*Service, error) {
	return c.startService(ctx, rpc.Planner, "muster-planner", "", "/healthz", flags)
}

// StartProbe starts a node's probe with extra flags, such as --planner and --sysroot, and waits until it listens.
func (c *Cluster) StartProbe(ctx context.Context, node string, flags ...string) (*Service, error) {
	return c.startService(ctx, rpc.Probe, "muster-probe", node, "/healthz", append([]string{"--node-name=" + node}, flags...))
}

func (c *Cluster) startService(ctx context.Context, kind rpc.Service, binary, node, startedPath string, flags []string) (*Service, error) {
	s := &Service{Address: FreeAddress(), MetricsAddress: FreeAddress(), kind: kind, cluster: c}
	security, err := c.securityFlags(ctx, kind, node)
	if err != nil {
		return nil, err
	}
	addresses := []string{"--listen=" + s.Address, "--metrics-listen=" + s.MetricsAddress}
	s.Process, err = c.Run(filepath.Join(c.Bin, binary), slices.Concat(security, addresses, flags)...)
	if err != nil {
		return nil, err
	}
	s.ready = s.answers(startedPath)
	return s, s.await(ctx, s.ready)
}

// WaitReady waits until /readyz answers.
func (s *Service) WaitReady(ctx context.Context) error { return s.await(ctx, s.answers("/readyz")) }

// Metrics returns the text of /metrics.
func (s *Service) Metrics(ctx context.Context) (string, error) {
	return s.get(ctx, "/metrics")
}

// Dial returns a connection for the caller to close. After Install it calls a planner as a viewer,
// and an executor as the planner.
func (s *Service) Dial() (*grpc.ClientConn, error) {
	account := ViewerAccount
	if s.kind == rpc.Executor {
		account = rpc.Planner.Name
	}
	options, err := s.cluster.Credentials(context.Background(), s.kind, account, "")
	if err != nil {
		return nil, err
	}
	return options.Dial(s.kind, s.Address)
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
