package remote

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// retryInterval is the time between attempts to watch again.
const retryInterval = time.Second

// Watcher is told what a watch sees.
type Watcher struct {
	// Changed gets every node at once, and then each change. It never gets EVENT_IN_SYNC. After an interruption it gets every
	// node again, with EVENT_REMOVED for those that went meanwhile.
	Changed func([]*pb.WatchNodesResponse) error
	// Interrupted is called when a watch has broken, and is about to be started again.
	Interrupted func()
}

// Watch follows the nodes until ctx ends, which is not an error. A watch breaks when its planner stops or its token
// expires. Watch then tries again for as long as --timeout.
func (p *Planner) Watch(ctx context.Context, request *pb.WatchNodesRequest, watcher Watcher) error {
	w := &watch{Watcher: watcher, planner: p, request: request, known: sets.New[string]()}
	for giveUp := time.Now(); ; {
		inSync, err := w.attempt(ctx)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // The user has ended the watch.
		case w.failure != nil:
			return w.failure
		case inSync:
			giveUp = time.Now().Add(p.timeout)
			w.Interrupted()
		case time.Now().After(giveUp):
			return err
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
		}
	}
}

type watch struct {
	Watcher

	planner *Planner
	request *pb.WatchNodesRequest
	// known has the nodes that the Watcher has been given, and not told to remove.
	known sets.Set[string]
	// failure is the Watcher's own error, after which there is no use in trying again.
	failure error
}

// attempt makes one call, and returns when it fails. --timeout applies only until the call is in sync.
func (w *watch) attempt(ctx context.Context) (inSync bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := time.AfterFunc(w.planner.timeout, cancel)
	defer limit.Stop()
	err = w.planner.call(ctx, func(ctx context.Context, client pb.PlannerServiceClient) error {
		stream, err := client.WatchNodes(ctx, w.request)
		if err != nil {
			return err
		}
		var events []*pb.WatchNodesResponse
		for w.failure == nil {
			event, err := stream.Recv()
			if err != nil {
				return err
			}
			if event.GetEvent() == pb.WatchNodesResponse_EVENT_IN_SYNC {
				limit.Stop()
				inSync, events = true, append(events, w.removedSince(events)...)
			} else {
				events = append(events, event)
			}
			if inSync {
				w.deliver(events)
				events = nil
			}
		}
		return nil
	})
	if ctx.Err() != nil {
		err = w.planner.slowError()
	}
	return inSync, err
}

// removedSince returns an event for each known node that is not among those with which a call began.
func (w *watch) removedSince(initial []*pb.WatchNodesResponse) (events []*pb.WatchNodesResponse) {
	gone := w.known.Clone()
	for _, event := range initial {
		gone.Delete(event.GetNode().GetName())
	}
	for _, name := range sets.List(gone) {
		events = append(events, &pb.WatchNodesResponse{Event: pb.WatchNodesResponse_EVENT_REMOVED, Node: &pb.NodeState{Name: name}})
	}
	return events
}

func (w *watch) deliver(events []*pb.WatchNodesResponse) {
	for _, event := range events {
		if event.GetEvent() == pb.WatchNodesResponse_EVENT_REMOVED {
			w.known.Delete(event.GetNode().GetName())
		} else {
			w.known.Insert(event.GetNode().GetName())
		}
	}
	w.failure = w.Changed(events)
}
