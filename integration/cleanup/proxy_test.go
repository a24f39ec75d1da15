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
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/services/executor"
)

// executorProxy wraps the real executor. It can pause a delete after it was planned and before it is
// applied, and it can make the executor's reads of a Node fail.
type executorProxy struct {
	*executor.Executor

	// pauses maps a fixture's name to a *pause. faults maps a node's name or hostname to an HTTP status.
	pauses, faults sync.Map
}

type pause struct {
	planned, resume chan struct{}
	result          chan *pb.ApplyResponse
}

func newExecutorProxy(t *testing.T, c *testenv.Cluster) *executorProxy {
	e, config := &executorProxy{}, rest.CopyConfig(c.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return faulty{e, next} })
	var err error
	e.Executor, err = executor.New(executor.Config{Cluster: config, Concurrency: executor.DefaultConcurrency})
	require.NoError(t, err)
	return e
}

func (e *executorProxy) listen(t *testing.T) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	pb.RegisterExecutorServiceServer(server, e)
	go server.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// pauseDelete calls cause, and waits until the fixture's next delete has been planned. It then calls
// meanwhile, lets the delete go on, and returns its result.
func (e *executorProxy) pauseDelete(f *fixture, cause, meanwhile func()) *pb.ApplyResponse {
	f.t.Helper()
	p := &pause{planned: make(chan struct{}), resume: make(chan struct{}), result: make(chan *pb.ApplyResponse, 1)}
	e.pauses.Store(f.name, p)
	func() {
		defer close(p.resume)
		cause()
		select {
		case <-p.planned:
		case <-time.After(testenv.Timeout):
			require.FailNow(f.t, "no delete was planned")
		}
		meanwhile()
	}()
	return <-p.result
}

// Apply runs each action on its own, so that one that is paused holds back no other.
func (e *executorProxy) Apply(request *pb.ApplyRequest, stream grpc.ServerStreamingServer[pb.ApplyResponse]) error {
	var actions sync.WaitGroup
	var sending sync.Mutex
	for index, action := range request.GetActions() {
		actions.Go(func() {
			one := &lastResult{ServerStreamingServer: stream}
			if cleanup := action.GetCleanup(); cleanup.GetDelete() != nil {
				if p, paused := e.pauses.LoadAndDelete(cleanup.GetPolicy().GetName()); paused {
					close(p.(*pause).planned)
					<-p.(*pause).resume
					defer func() { p.(*pause).result <- one.result }()
				}
			}
			if e.Executor.Apply(&pb.ApplyRequest{Actions: []*pb.Action{action}}, one) == nil {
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
	proxy *executorProxy
	next  http.RoundTripper
}

func (f faulty) RoundTrip(request *http.Request) (*http.Response, error) {
	node, asksForNodes := strings.CutPrefix(request.URL.Path, "/api/v1/nodes")
	_, hostname, _ := strings.Cut(request.URL.Query().Get("labelSelector"), "=")
	if code, broken := f.proxy.faults.Load(strings.TrimPrefix(node, "/") + hostname); asksForNodes && broken {
		answer := httptest.NewRecorder()
		http.Error(answer, "a proxy's error page", code.(int))
		return answer.Result(), nil
	}
	return f.next.RoundTrip(request)
}
