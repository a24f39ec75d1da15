package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/grpc"

	"github.com/nodemuster/nodemuster/services/rpc"
)

// Service is one of the three real services, from bin/, on addresses that it keeps across restarts.
type Service struct {
	*Process

	// Address serves gRPC, and MetricsAddress HTTP.
	Address, MetricsAddress string

	kind rpc.Service
}

// StartExecutor starts an executor with extra flags, and waits until it is ready.
func (c *Cluster) StartExecutor(ctx context.Context, flags ...string) (*Service, error) {
	return c.startService(ctx, rpc.Executor, "muster-executor", "/readyz", flags)
}

// StartPlanner starts a planner with extra flags, such as "--executor=" + executor.Address. It waits
// only until the planner listens, because being ready may take reports; WaitReady waits for that.
func (c *Cluster) StartPlanner(ctx context.Context, flags ...string) (*Service, error) {
	return c.startService(ctx, rpc.Planner, "muster-planner", "/healthz", flags)
}

// StartProbe starts a node's probe with extra flags, such as --planner and --sysroot, and waits until it listens.
func (c *Cluster) StartProbe(ctx context.Context, node string, flags ...string) (*Service, error) {
	return c.startService(ctx, rpc.Probe, "muster-probe", "/healthz", append([]string{"--node-name=" + node}, flags...))
}

func (c *Cluster) startService(ctx context.Context, kind rpc.Service, binary, startedPath string, flags []string) (*Service, error) {
	s := &Service{Address: FreeAddress(), MetricsAddress: FreeAddress(), kind: kind}
	var err error
	s.Process, err = c.Run(Binary(binary), append([]string{"--insecure", "--listen=" + s.Address, "--metrics-listen=" + s.MetricsAddress}, flags...)...)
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
	return get(ctx, "http://"+s.MetricsAddress+"/metrics")
}

// Dial returns a connection for the caller to close.
func (s *Service) Dial() (*grpc.ClientConn, error) {
	options := rpc.ClientOptions{Insecure: true}
	return options.Dial(s.kind, s.Address)
}

func (s *Service) answers(path string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := get(ctx, "http://"+s.MetricsAddress+path)
		return err
	}
}

func get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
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
