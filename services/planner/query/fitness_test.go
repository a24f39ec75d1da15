package query

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestFindLeavesOutNodesThatAreNotReadyOrDisrupted(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for name, n := range map[string]*pb.Node{
			"ready":       {Conditions: []*pb.NodeCondition{{Type: "Ready", Status: "True"}}, Labels: map[string]string{"rack": "1", "row": "2"}},
			"idle":        {Taints: []*pb.Taint{{Key: "DeletionCandidateOfClusterAutoscaler", Effect: "PreferNoSchedule"}}},
			"down":        {Conditions: []*pb.NodeCondition{{Type: "Ready", Status: "False"}}},
			"lost":        {Conditions: []*pb.NodeCondition{{Type: "Ready", Status: "Unknown"}}},
			"unreachable": {Taints: []*pb.Taint{{Key: "node.kubernetes.io/unreachable", Effect: "NoSchedule"}}},
			"deleted":     {Deleting: true},
			"scaled-down": {Taints: []*pb.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: "NoSchedule"}}},
			"replaced":    {Taints: []*pb.Taint{{Key: "karpenter.sh/disrupted", Effect: "NoSchedule"}}},
		} {
			n.Name, n.Uid = name, name
			r.add(n, server(8, true))
		}
		r.start()
		found, err := r.FindNodes(t.Context(), &pb.FindNodesRequest{LabelKeys: []string{"rack", "absent"}})
		require.NoError(t, err)
		require.Equal(t, []string{"idle", "ready"}, names(found.GetNodes()))
		assert.Equal(t, map[string]string{"rack": "1"}, found.GetNodes()[1].GetLabels())
		assert.EqualExportedValues(t, &pb.LeftOut{NotReady: 3, Disrupted: 3}, found.GetLeftOut())

		replaced, err := r.GetNode(t.Context(), &pb.GetNodeRequest{Name: "replaced"})
		require.NoError(t, err)
		assert.Equal(t, "it has the taint karpenter.sh/disrupted", replaced.GetNode().GetDisruption())
		assert.False(t, replaced.GetNode().GetNotReady())
	})
}

func TestAShortfallFollowsThePoolsCount(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		setPool := func(count int32, dryRun bool) {
			pool := &v1alpha1.DevicePool{Spec: v1alpha1.DevicePoolSpec{Select: "has(device.gpu)", ResourceName: "a.com/gpus", Count: count}}
			pool.Name, pool.Spec.DryRun = "gpus", dryRun
			r.fleet.SetRules(node.NewRules([]*node.Rule{node.CompileDevicePool(pool, nil)}, node.Options{}))
		}
		two := newNode("two")
		two.Annotations = map[string]string{
			ownership.RecordAnnotation: `{"v": 1, "node": "two", "rules": {"DevicePool/gpus": {"devices": ["0000:00:00.0", "0000:01:00.0"]}}}`,
		}
		r.add(two, server(2, true))
		r.add(newNode("unknown"), nil)
		r.start()
		setPool(2, false)
		events := heard(r.watch(&pb.WatchNodesRequest{View: pb.View_VIEW_BASIC}))
		for _, event := range events() {
			assert.Empty(t, event.GetNode().GetShortfalls())
		}

		setPool(3, false)
		changed := events()
		require.Equal(t, "SET two", formatEvents(changed))
		assert.EqualExportedValues(t, []*pb.Shortfall{{Rule: "DevicePool/gpus", Published: 2, Wanted: 3}}, changed[0].GetNode().GetShortfalls())

		setPool(3, true)
		changed = events()
		require.Equal(t, "SET two", formatEvents(changed))
		assert.Empty(t, changed[0].GetNode().GetShortfalls())
	})
}
