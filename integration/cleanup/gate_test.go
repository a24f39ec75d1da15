package cleanup

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/services/executor"
)

// gate is the real executor, with a place to stand between planning and applying, and between it and the API server.
type gate struct {
	*executor.Executor

	// pauses has a *pause for a site's name, and faults an HTTP status for a node's name or hostname.
	pauses, faults sync.Map
}

type pause struct {
	planned, resume chan struct{}
	result          chan *pb.ApplyResponse
}

func newGate(t *testing.T, c *clustertest.Cluster) *gate {
	g, config := &gate{}, rest.CopyConfig(c.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return faulty{g, next} })
	var err error
	g.Executor, err = executor.New(executor.Config{Cluster: config, Concurrency: executor.DefaultConcurrency})
	require.NoError(t, err)
	return g
}

func (g *gate) listen(t *testing.T) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	pb.RegisterExecutorServiceServer(server, g)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// between runs cause, waits for the site's next delete to be planned, and runs meanwhile before it is applied.
func (g *gate) between(s *site, cause, meanwhile func()) *pb.ApplyResponse {
	s.t.Helper()
	p := &pause{planned: make(chan struct{}), resume: make(chan struct{}), result: make(chan *pb.ApplyResponse, 1)}
	g.pauses.Store(s.name, p)
	func() {
		defer close(p.resume)
		cause()
		select {
		case <-p.planned:
		case <-time.After(clustertest.Patience):
			require.FailNow(s.t, "no delete was planned")
		}
		meanwhile()
	}()
	return <-p.result
}

// Apply runs each action on its own, so that one that is paused holds back no other.
func (g *gate) Apply(request *pb.ApplyRequest, stream grpc.ServerStreamingServer[pb.ApplyResponse]) error {
	var actions sync.WaitGroup
	var sending sync.Mutex
	for index, action := range request.GetActions() {
		actions.Go(func() {
			one := &lastResult{ServerStreamingServer: stream}
			if cleanup := action.GetCleanup(); cleanup.GetDelete() != nil {
				if p, paused := g.pauses.LoadAndDelete(cleanup.GetPolicy().GetName()); paused {
					close(p.(*pause).planned)
					<-p.(*pause).resume
					defer func() { p.(*pause).result <- one.result }()
				}
			}
			if g.Executor.Apply(&pb.ApplyRequest{Actions: []*pb.Action{action}}, one) == nil {
				sending.Lock()
				defer sending.Unlock()
				one.result.Index = int32(index)
				_ = stream.Send(one.result)
			}
		})
	}
	actions.Wait()
	return nil
}

type lastResult struct {
	grpc.ServerStreamingServer[pb.ApplyResponse]

	result *pb.ApplyResponse
}

func (l *lastResult) Send(result *pb.ApplyResponse) error {
	l.result = result
	return nil
}

type faulty struct {
	gate *gate
	next http.RoundTripper
}

func (f faulty) RoundTrip(request *http.Request) (*http.Response, error) {
	node, asksForNodes := strings.CutPrefix(request.URL.Path, "/api/v1/nodes")
	_, hostname, _ := strings.Cut(request.URL.Query().Get("labelSelector"), "=")
	if code, broken := f.gate.faults.Load(strings.TrimPrefix(node, "/") + hostname); asksForNodes && broken {
		answer := httptest.NewRecorder()
		http.Error(answer, "a proxy's error page", code.(int))
		return answer.Result(), nil
	}
	return f.next.RoundTrip(request)
}
