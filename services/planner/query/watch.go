package query

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/wake"
)

// backlogSlack sets how far a watcher may fall behind before it is dropped, which is twice the size of the fleet plus
// this many names. A name is queued only once, so only the creation and deletion of many nodes can reach that limit.
const backlogSlack = 1000

// watcher queues the names of the changed nodes for one client. It holds no node states, so a slow client costs little
// memory.
type watcher struct {
	wake wake.Signal

	mu sync.Mutex
	// pending has the names that are yet to be sent. It is nil once the client is too far behind.
	pending sets.Set[string]
}

func (w *watcher) enqueue(names []string, fleetSize int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(names) == 0 || w.pending == nil {
		return
	}
	// The limit is checked before the names are added, so that one batch always fits, even the deletion of the whole
	// fleet.
	if len(w.pending) > 2*fleetSize+backlogSlack {
		w.pending = nil
	} else {
		w.pending.Insert(names...)
	}
	w.wake.Notify()
}

func (w *watcher) take() (names []string, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending == nil {
		return nil, false
	}
	names, w.pending = w.pending.UnsortedList(), sets.New[string]()
	return names, true
}

// WatchNodes implements PlannerService.
func (s *Server) WatchNodes(request *pb.WatchNodesRequest, stream grpc.ServerStreamingServer[pb.WatchNodesResponse]) error {
	starting, started := context.WithTimeoutCause(stream.Context(), queryLimit, errTimeLimit)
	wanted, err := s.newFilter(starting, request.GetLabelSelector(), "filter", request.GetFilter())
	started()
	if err != nil {
		return err
	}
	w, names, err := s.broadcaster.subscribe()
	if err != nil {
		return err
	}
	defer s.broadcaster.unsubscribe(w)
	call := &watch{Server: s, stream: stream, wanted: wanted, detail: request.GetView(), sent: sets.New[string]()}
	if err := call.send(names); err != nil {
		return err
	}
	if err := stream.Send(&pb.WatchNodesResponse{Event: pb.WatchNodesResponse_EVENT_IN_SYNC}); err != nil {
		return err
	}
	for {
		select {
		case <-w.wake:
		case <-s.broadcaster.stopped:
			return status.Error(codes.Unavailable, "the planner is stopping; watch again")
		case <-stream.Context().Done():
			return status.FromContextError(stream.Context().Err()).Err()
		}
		names, ok := w.take()
		if !ok {
			return status.Error(codes.ResourceExhausted, "the reader fell too far behind; watch again")
		}
		if err := call.send(names); err != nil {
			return err
		}
	}
}

// watch is one call of WatchNodes.
type watch struct {
	*Server

	stream grpc.ServerStreamingServer[pb.WatchNodesResponse]
	wanted *filter
	detail pb.View
	// sent has the nodes that the client has received and has not been told to remove.
	sent sets.Set[string]
}

// send sends an event for each named node. It reads each node just before sending it, so a slow client gets the latest
// state.
func (w *watch) send(names []string) error {
	slices.Sort(names)
	var filtering time.Duration
	for _, name := range names {
		node, matches := w.broadcaster.latest(name), false
		began := time.Now()
		if node != nil {
			var err error
			if matches, err = w.wanted.matches(w.stream.Context(), &node.View, node.at); err != nil {
				return err
			}
		}
		if filtering += time.Since(began); filtering > queryLimit {
			return status.Error(codes.DeadlineExceeded, errTimeLimit.Error())
		}
		var event *pb.WatchNodesResponse
		switch {
		case matches:
			w.sent.Insert(name)
			encoded, err := w.encode(&node.View, w.detail, node.at, func(state *pb.NodeState) proto.Message {
				return &pb.WatchNodesResponse{Event: pb.WatchNodesResponse_EVENT_SET, Node: state}
			})
			if err != nil {
				return err
			}
			event = &pb.WatchNodesResponse{}
			event.ProtoReflect().SetUnknown(encoded)
		case w.sent.Has(name):
			w.sent.Delete(name)
			event = &pb.WatchNodesResponse{Event: pb.WatchNodesResponse_EVENT_REMOVED, Node: &pb.NodeState{Name: name}}
		default:
			continue
		}
		if err := w.stream.Send(event); err != nil {
			return err
		}
	}
	return nil
}
