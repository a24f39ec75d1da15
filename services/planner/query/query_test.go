package query

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestEveryCallIsUnavailableUntilInSync(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		_, get := r.GetNode(t.Context(), &pb.GetNodeRequest{Name: "a"})
		_, list := r.ListNodes(t.Context(), &pb.ListNodesRequest{})
		_, find := r.FindNodes(t.Context(), &pb.FindNodesRequest{})
		_, outliers := r.FindOutliers(t.Context(), &pb.FindOutliersRequest{})
		_, plan := r.Plan(t.Context(), &pb.PlanRequest{})
		_, watch := r.watch(&pb.WatchNodesRequest{}).Recv()
		for _, err := range []error{get, list, find, outliers, plan, watch} {
			assertStatus(t, err, codes.Unavailable, "not in sync")
		}
	})
}

func TestBadRequests(t *testing.T) {
	const costly = "lists.range(999).all(a, lists.range(999).all(b, a + b >= 0))"
	run(t, func(t *testing.T, r *rig) {
		r.add(newNode("a"), server(1, true))
		r.start()
		for message, request := range map[string]*pb.ListNodesRequest{
			"label selector: ":                      {LabelSelector: "a in"},
			"filter: 1:6: undeclared reference":     {Filter: "size(gpu) > 0"},
			"must give a bool":                      {Filter: "size(gpus)"},
			"the limit is 4096":                     {Filter: strings.Repeat("true && ", 600) + "true"},
			"on node a, the expression passed its ": {Filter: costly},
			"page token":                            {PageToken: "abcd"},
			"page_size":                             {PageSize: -1},
		} {
			_, err := r.ListNodes(t.Context(), request)
			assertStatus(t, err, codes.InvalidArgument, message)
		}
		_, err := r.FindNodes(t.Context(), &pb.FindNodesRequest{Same: "a=b"})
		assertStatus(t, err, codes.InvalidArgument, `same: "a=b" is not a label's key`)
		_, err = r.FindOutliers(t.Context(), &pb.FindOutliersRequest{By: "a=b"})
		assertStatus(t, err, codes.InvalidArgument, `by: "a=b" is not a label's key`)
		_, err = r.GetNode(t.Context(), &pb.GetNodeRequest{Name: "b"})
		assertStatus(t, err, codes.NotFound, `there is no node "b"`)
	})
}

func TestPagingIsStableWhileNodesComeAndGo(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for _, name := range []string{"b", "d", "f", "h", "j"} {
			r.add(newNode(name), nil)
		}
		r.start()
		page, err := r.ListNodes(t.Context(), &pb.ListNodesRequest{PageSize: 2})
		require.NoError(t, err)
		assert.Equal(t, []string{"b", "d"}, names(page.GetNodes()))

		r.add(newNode("a"), nil)
		r.add(newNode("e"), nil)
		r.fleet.DeleteNode("d")
		r.fleet.DeleteNode("h")
		waitUntilIdle()
		page, err = r.ListNodes(t.Context(), &pb.ListNodesRequest{PageSize: 3, PageToken: page.GetNextPageToken()})
		require.NoError(t, err)
		assert.Equal(t, []string{"e", "f", "j"}, names(page.GetNodes()))
		assert.Empty(t, page.GetNextPageToken())
	})
}

func TestAPageFitsAClientsDefaultLimit(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for i := range 30 {
			big := newNode(fmt.Sprint(i))
			big.Annotations = map[string]string{"big": strings.Repeat("x", 250<<10)}
			r.add(big, server(1, true))
		}
		r.start()
		page, err := r.ListNodes(t.Context(), &pb.ListNodesRequest{})
		require.NoError(t, err)
		assert.Less(t, proto.Size(page), 4<<20)
		assert.NotEmpty(t, page.GetNextPageToken())

		page, err = r.ListNodes(t.Context(), &pb.ListNodesRequest{View: pb.View_VIEW_BASIC})
		require.NoError(t, err)
		require.Len(t, page.GetNodes(), 30)
		assert.Nil(t, page.GetNodes()[0].GetInventory())
		assert.EqualValues(t, 1, page.GetNodes()[0].GetHardware().GetGpus())
	})
}

func TestALargeNodeStartsAPage(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for name, bytes := range map[string]int{"a": 3 << 19, "c": 7 << 19} {
			inventory := server(1, true)
			inventory.Devices[0].ProductName = strings.Repeat("x", bytes)
			r.add(newNode(name), inventory)
		}
		r.add(newNode("b", "skip", ""), nil)
		r.start()
		page, err := r.ListNodes(t.Context(), &pb.ListNodesRequest{LabelSelector: "!skip"})
		require.NoError(t, err)
		assert.Equal(t, []string{"a"}, names(page.GetNodes()))
		assert.EqualValues(t, 1, page.GetLeftOut().GetNotSelected())

		page, err = r.ListNodes(t.Context(), &pb.ListNodesRequest{LabelSelector: "!skip", PageToken: page.GetNextPageToken()})
		require.NoError(t, err)
		assert.Equal(t, []string{"c"}, names(page.GetNodes()))
		assert.Zero(t, page.GetLeftOut().GetNotSelected())
		assert.Empty(t, page.GetNextPageToken())
	})
}

func TestTheBasicViewLacksOnlyAnnotations(t *testing.T) {
	assert.Equal(t, 14, (&pb.Node{}).ProtoReflect().Descriptor().Fields().Len(), "a new field of Node belongs in withoutAnnotations")
}

func TestFindSaysWhyEachNodeIsLeftOut(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		cordoned, registered := newNode("cordoned"), newNode("registered", "start", "")
		cordoned.Unschedulable = true
		registered.Taints = []*pb.Taint{{Key: "a.com/start", Effect: "NoSchedule"}}
		r.add(newNode("silent"), server(8, true))
		time.Sleep(5 * time.Minute)
		for _, n := range []*pb.Node{
			cordoned, registered, newNode("closing", "fail", "now"), newNode("held", "fail", "held"), newNode("previewed", "fail", "dry", "size", "1", "block", "a"),
			newNode("skipped", "skip", ""), newNode("no-size"), newNode("small", "size", "0"), newNode("no-block", "size", "1"),
			newNode("a", "size", "1", "block", "a"), newNode("b", "size", "1", "block", "b"),
		} {
			r.add(n, server(8, true))
		}
		const failing = "conditions: [{type: Fine, requiredStatus: 'True'}]"
		r.start(
			"{nodeSelector: {matchLabels: {start: ''}}, taint: {key: a.com/start, effect: NoSchedule}, "+failing+"}",
			"{nodeSelector: {matchLabels: {fail: now}}, taint: {key: a.com/now, effect: NoSchedule}, "+failing+"}",
			"{nodeSelector: {matchLabels: {fail: held}}, maxUnavailable: 0, taint: {key: a.com/held, effect: NoSchedule}, "+failing+"}",
			"{nodeSelector: {matchLabels: {fail: dry}}, dryRun: true, taint: {key: a.com/dry, effect: NoSchedule}, "+failing+"}")

		found, err := r.FindNodes(t.Context(), &pb.FindNodesRequest{LabelSelector: "!skip", Where: `node.labels["size"] == "1"`, Same: "block", Count: 5})
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "previewed"}, names(found.GetNodes()))
		assert.EqualValues(t, 3, found.GetShortfall())
		assert.EqualExportedValues(t, &pb.LeftOut{
			NotSelected: 1, Cordoned: 1, Gated: 2, Held: 1, Unknown: 1, Failed: 1, NotMatching: 1, Unlabelled: 1, OtherGroup: 1,
			FirstFailure: "no-size: no such key: size",
		}, found.GetLeftOut())

		held, err := r.GetNode(t.Context(), &pb.GetNodeRequest{Name: "held"})
		require.NoError(t, err)
		assert.Empty(t, held.GetPending())
		require.Len(t, held.GetHeld(), 1)
		assert.Equal(t, "a.com/held:NoSchedule", held.GetHeld()[0].GetKey())
		assert.Equal(t, time.Second, held.GetNode().GetInventoryAge().AsDuration())
	})
}

func TestFindRanksByClosenessThenFit(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for block, nodes := range map[string][]bool{"far": {false, false}, "large": {false, true, true, true}, "snug": {true, true}} {
			for i, near := range nodes {
				r.add(newNode(fmt.Sprint(block, i), "block", block), server(2, near))
			}
		}
		r.start()
		for count, expected := range map[int32][]string{
			2: {"snug0", "snug1"},
			3: {"large1", "large2", "large3"},
			0: {"large1", "large2", "large3", "large0"},
		} {
			found, err := r.FindNodes(t.Context(), &pb.FindNodesRequest{Same: "block", Count: count})
			require.NoError(t, err)
			assert.Equal(t, expected, names(found.GetNodes()))
			assert.Zero(t, found.GetShortfall())
		}
	})
}

func TestClosenessCountsOnlyAWorkingNIC(t *testing.T) {
	devices := server(2, true).GetDevices()
	assert.Equal(t, "PIX", summarize(devices).GetFarthest())
	devices[0].GetNic().GetRdmaPorts()[0].Active = new(false)
	assert.Zero(t, summarize(devices).GetCloseness())
	assert.EqualValues(t, 20, summarize(server(2, false).GetDevices()).GetCloseness())
}
