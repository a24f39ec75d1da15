// Package executor carries out the planner's actions against the API server and EC2, and reports the outcome of each.
// It makes no decisions of its own.
package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"k8s.io/client-go/rest"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// DefaultConcurrency is more than a planner keeps in flight, so that an urgent action does not have to wait.
const DefaultConcurrency = 256

// fieldManager is our name in an object's managedFields.
const fieldManager = "nodemuster"

// actionTimeout bounds an action whose caller set no earlier deadline.
const actionTimeout = 30 * time.Second

// Config sets up an Executor.
type Config struct {
	Cluster *rest.Config
	// Concurrency is the most actions under way at once, over all callers.
	Concurrency int
	Allowed     ownership.AllowedDomains
	Metrics     prometheus.Registerer
	// AWS is nil unless the executor may attach ENIs.
	AWS *aws.Config
}

// Executor implements ExecutorService.
type Executor struct {
	pb.UnimplementedExecutorServiceServer

	cluster *kube.Client
	allowed ownership.AllowedDomains
	slots   chan struct{}
	metrics metrics
	// enis is nil without access to AWS.
	enis           *eni.Client
	knownClusterID atomic.Pointer[string]
}

// New returns an Executor. It does not contact the API server.
func New(config Config) (*Executor, error) {
	if config.Concurrency < 1 {
		return nil, fmt.Errorf("--concurrency must be at least 1, not %d", config.Concurrency)
	}
	cluster, err := kube.NewClient(config.Cluster)
	if err != nil {
		return nil, err
	}
	e := &Executor{
		cluster: cluster,
		allowed: config.Allowed,
		slots:   make(chan struct{}, config.Concurrency),
		metrics: newMetrics(config.Metrics),
	}
	if config.AWS != nil {
		e.enis = eni.New(*config.AWS, eni.Options{})
	}
	return e, nil
}

// Apply starts the actions in order, within the limit on concurrency, and sends the result of each as soon as it ends.
func (e *Executor) Apply(request *pb.ApplyRequest, stream grpc.ServerStreamingServer[pb.ApplyResponse]) error {
	ctx, actions := stream.Context(), request.GetActions()
	results := make(chan *pb.ApplyResponse, len(actions))
	for started, answered := 0, 0; answered < len(actions); {
		slots := e.slots
		if started == len(actions) {
			slots = nil
		}
		select {
		case slots <- struct{}{}:
			go func(index int) {
				result := e.apply(ctx, actions[index])
				result.Index = int32(index) //nolint:gosec // A batch holds at most 1,000.
				<-e.slots
				results <- result
			}(started)
			started++
		case result := <-results:
			if err := stream.Send(result); err != nil {
				return err
			}
			answered++
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (e *Executor) apply(ctx context.Context, action *pb.Action) *pb.ApplyResponse {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	began := time.Now()
	result := e.route(ctx, action)
	e.metrics.observe(action, result, time.Since(began))
	return result
}

// route carries out an action of any kind.
func (e *Executor) route(ctx context.Context, action *pb.Action) (result *pb.ApplyResponse) {
	// Actions run outside the call's goroutine, where the recovery interceptor cannot reach.
	defer func() {
		if value := recover(); value != nil {
			slog.ErrorContext(ctx, "an action panicked", "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
			result = resultOf("", errors.New("internal error; see the executor's log"))
		}
	}()
	switch kind := action.GetKind().(type) {
	case *pb.Action_Node:
		return resultOf(e.applyNode(ctx, kind.Node))
	case *pb.Action_Status:
		return resultOf(e.applyStatus(ctx, kind.Status))
	case *pb.Action_Event:
		return resultOf("", e.applyEvent(ctx, kind.Event))
	case *pb.Action_Cleanup:
		return resultOf(e.applyCleanup(ctx, kind.Cleanup))
	case *pb.Action_Attachment:
		return resultOf(e.applyAttachment(ctx, kind.Attachment))
	case *pb.Action_Eni:
		found, err := e.applyENI(ctx, kind.Eni)
		result = resultOf("", err)
		result.Eni = found
		return result
	case *pb.Action_EniSweep:
		return resultOf("", e.sweepENIs(ctx, kind.EniSweep))
	default:
		return resultOf("", refused("this executor does not know that kind of action"))
	}
}
