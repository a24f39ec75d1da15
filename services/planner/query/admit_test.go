package query

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/rpctest"
)

func TestWatchersAreLimited(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.start()
		first, leave := context.WithCancel(t.Context())
		defer leave()
		_, err := r.WatchNodes(first, &pb.WatchNodesRequest{})
		require.NoError(t, err)
		for range maxWatchers - 1 {
			r.watch(&pb.WatchNodesRequest{})
		}
		waitUntilIdle()
		_, err = r.watch(&pb.WatchNodesRequest{}).Recv()
		assertStatus(t, err, codes.ResourceExhausted, "the planner has 256 watchers, which is the limit")

		leave()
		waitUntilIdle()
		_, err = r.watch(&pb.WatchNodesRequest{}).Recv()
		require.NoError(t, err)
	})
}

func TestAnswersThatAreNotReadAreLimited(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for i := range 8 {
			large := newNode(fmt.Sprint("node-", i))
			large.Annotations = map[string]string{"large": strings.Repeat("x", 250<<10)}
			r.add(large, nil)
		}
		r.start()
		// With a window that grows, the answers would move to the caller's memory.
		server := rpctest.Start(t, func(s grpc.ServiceRegistrar) { pb.RegisterPlannerServiceServer(s, r.server) })
		conn, err := new(rpc.ClientOptions{Insecure: true}).Dial(rpc.Planner, "127.0.0.1:1", grpc.WithContextDialer(server.DialContext), grpc.WithStaticStreamWindowSize(64<<10))
		require.NoError(t, err)
		defer conn.Close()
		unread, leave := context.WithCancel(t.Context())
		defer leave()
		for range 34 {
			call, err := conn.NewStream(unread, &pb.PlannerService_ServiceDesc.Streams[0], pb.PlannerService_ListNodes_FullMethodName)
			require.NoError(t, err)
			require.NoError(t, call.SendMsg(&pb.ListNodesRequest{}))
		}
		waitUntilIdle()
		_, err = r.ListNodes(t.Context(), &pb.ListNodesRequest{})
		assertStatus(t, err, codes.ResourceExhausted, "callers have yet to read 64 MiB of answers, which is the limit")
		_, err = r.ListNodes(t.Context(), &pb.ListNodesRequest{View: pb.View_VIEW_BASIC})
		require.NoError(t, err, "a small answer is never refused")
		_, err = r.watch(&pb.WatchNodesRequest{}).Recv()
		require.NoError(t, err, "watchers are counted apart")

		leave()
		waitUntilIdle()
		for range 40 {
			_, err = r.ListNodes(t.Context(), &pb.ListNodesRequest{})
			require.NoError(t, err, "an answer that has been read no longer counts")
		}
	})
}

func TestSlowCallsWaitTheirTurnAndStopWhenAbandoned(t *testing.T) {
	const slow = `lists.range(4000).all(i, i >= 0) && node.name != ""`
	run(t, func(t *testing.T, r *rig) {
		r.add(newNode("a"), nil)
		r.start(`{checks: [{name: slow, expression: '` + slow + `'}], taint: {key: example.com/gate, effect: NoSchedule}}`)
		go r.fleet.InTurn(t.Context())(func() { <-t.Context().Done() })
		waitUntilIdle()

		ctx, abandon := context.WithCancel(t.Context())
		defer abandon()
		for range maxQueries {
			go r.ListNodes(ctx, &pb.ListNodesRequest{Filter: slow}) //nolint:errcheck // It is abandoned.
		}
		for range maxPlans {
			go r.Plan(ctx, &pb.PlanRequest{}) //nolint:errcheck // It is abandoned.
		}
		waitUntilIdle()
		require.False(t, r.server.querying.TryAcquire(1))
		_, err := r.Plan(t.Context(), &pb.PlanRequest{})
		assertStatus(t, err, codes.ResourceExhausted, "32 plans or 4 MiB of policies waiting, which is the limit")

		abandon()
		waitUntilIdle()
		require.True(t, r.server.plans.TryAcquire(maxPlanBytes), "every plan has stopped")
		page, err := r.ListNodes(t.Context(), &pb.ListNodesRequest{Filter: `node.name == "a"`})
		require.NoError(t, err, "a quick query needs no turn")
		require.Len(t, page.GetNodes(), 1)
	})
}
