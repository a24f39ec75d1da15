package query

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

type stream = grpc.ServerStreamingClient[pb.WatchNodesResponse]

func (r *rig) watch(request *pb.WatchNodesRequest) stream {
	watching, err := r.WatchNodes(r.t.Context(), request)
	require.NoError(r.t, err)
	return watching
}

// heard reads a stream from now on. The function returns what has come since it was last called.
func heard(watching stream) func() []*pb.WatchNodesResponse {
	events := make(chan *pb.WatchNodesResponse, 10_000)
	go func() {
		for event, err := watching.Recv(); err == nil; event, err = watching.Recv() {
			events <- event
		}
	}()
	return func() (since []*pb.WatchNodesResponse) {
		for waitUntilIdle(); len(events) > 0; {
			since = append(since, <-events)
		}
		return since
	}
}

func formatEvents(events []*pb.WatchNodesResponse) string {
	var words []string
	for _, event := range events {
		words = append(words, strings.TrimSpace(strings.TrimPrefix(event.GetEvent().String(), "EVENT_")+" "+event.GetNode().GetName()))
	}
	return strings.Join(words, ", ")
}

func TestWatchSendsChangesAndNotHeartbeats(t *testing.T) {
	beating := func(version string) *pb.Node {
		n := newNode("a")
		n.ResourceVersion, n.Conditions = version, []*pb.NodeCondition{{Type: "Ready", Status: "True", Reported: timestamppb.Now()}}
		return n
	}
	run(t, func(t *testing.T, r *rig) {
		r.add(beating("1"), server(8, true))
		r.add(newNode("b"), server(8, true))
		r.add(newNode("c"), server(0, true))
		r.start()
		next := heard(r.watch(&pb.WatchNodesRequest{Filter: "size(gpus) > 0"}))
		assert.Equal(t, "SET a, SET b, IN_SYNC", formatEvents(next()))

		r.add(beating("2"), server(8, true))
		r.fleet.DeleteNode("c")
		assert.Empty(t, formatEvents(next()), "neither a heartbeat nor a node that was never sent")

		r.add(beating("3"), server(7, true))
		r.add(newNode("b"), server(0, true))
		r.add(newNode("d"), server(1, true))
		assert.Equal(t, "SET a, REMOVED b, SET d", formatEvents(next()))

		r.fleet.DeleteNode("d")
		assert.Equal(t, "REMOVED d", formatEvents(next()))
		time.Sleep(5 * time.Minute)
		assert.Equal(t, "REMOVED a", formatEvents(next()), "its probe fell silent")
	})
}

func TestWatchersThatJoinAtAnyTimeEndUpWithTheFleet(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.start()
		random, truth := rand.New(rand.NewPCG(1, 2)), map[string]string{}
		var watchers []func() []*pb.WatchNodesResponse
		for range 2000 {
			switch name, value, roll := fmt.Sprint(random.IntN(30)), fmt.Sprint(random.IntN(2)), random.IntN(100); {
			case roll < 2:
				watchers = append(watchers, heard(r.watch(&pb.WatchNodesRequest{})))
			case roll < 15:
				time.Sleep(batchDelay / 3)
			case roll < 35:
				r.fleet.DeleteNode(name)
				delete(truth, name)
			default:
				r.add(newNode(name, "value", value), nil)
				truth[name] = value
			}
		}
		for _, next := range watchers {
			cache := map[string]string{}
			for _, event := range next() {
				if delete(cache, event.GetNode().GetName()); event.GetEvent() == pb.WatchNodesResponse_EVENT_SET {
					cache[event.GetNode().GetName()] = event.GetNode().GetKubernetes().GetLabels()["value"]
				}
			}
			assert.Equal(t, truth, cache)
		}
	})
}

// stall changes a large node until the buffers of a reader that does not read are long full.
func (r *rig) stall(changes int) {
	for i := range changes {
		big := newNode("big", "value", fmt.Sprint(i))
		big.Annotations = map[string]string{"big": strings.Repeat("x", 200<<10)}
		r.add(big, nil)
		waitUntilIdle()
	}
}

func TestASlowReaderGetsTheLatestAndHoldsUpNoOne(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.start()
		slow, quick := r.watch(&pb.WatchNodesRequest{}), heard(r.watch(&pb.WatchNodesRequest{}))
		waitUntilIdle()
		r.stall(100)
		assert.Len(t, quick(), 101)
		events := heard(slow)()
		assert.Less(t, len(events), 90)
		assert.Equal(t, "99", events[len(events)-1].GetNode().GetKubernetes().GetLabels()["value"])
	})
}

func TestAStalledReaderIsCutOffBeforeItsBacklogGrows(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.start()
		slow := r.watch(&pb.WatchNodesRequest{})
		r.stall(100)
		for i := range 2 * backlogSlack {
			r.add(newNode(fmt.Sprint(i)), nil)
			time.Sleep(batchDelay)
			r.fleet.DeleteNode(fmt.Sprint(i - 2))
		}
		var err error
		for err == nil {
			_, err = slow.Recv()
		}
		assertStatus(t, err, codes.ResourceExhausted, "too far behind")
		waitUntilIdle()
		assert.Nil(t, r.server.broadcaster.latest("big"), "with no watcher the broadcaster holds nothing")
	})
}
