package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

func TestAGateThatStartsWithNoScheduleIsAlsoCheckedForNoExecute(t *testing.T) {
	var request pb.PlanRequest
	require.NoError(t, protojson.Unmarshal([]byte(`{"policies": [{"kind": "ReadinessRule", "metadata": {"name": "g"},
		"spec": {"taint": {"key": "example.com/a", "effect": "NoExecute"}}}]}`), &request))
	plan := &pb.NodePlan{Changes: []*pb.NodeChange{{
		Nodes: []string{"new"}, Change: &pb.Change{Rule: "ReadinessRule/g", Field: pb.Field_FIELD_TAINT, Key: "example.com/a:NoSchedule", To: new("")},
	}}}
	var checked []string
	for _, found := range findNewTaints(plan, &pb.RuleSet{}, &request) {
		checked = append(checked, found.taint.ToString())
	}
	assert.Equal(t, []string{"example.com/a:NoSchedule", "example.com/a:NoExecute"}, checked)
}
