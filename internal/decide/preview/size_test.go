package preview

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
)

func labelRules(t *testing.T, count int, spec map[string]any) *pb.PlanRequest {
	request := &pb.PlanRequest{}
	for i := range count {
		policy, err := structpb.NewStruct(map[string]any{
			"apiVersion": "nodemuster.io/v1alpha1", "kind": "LabelRule", "metadata": map[string]any{"name": fmt.Sprint("r", i)}, "spec": spec,
		})
		require.NoError(t, err)
		request.Policies = append(request.Policies, policy)
	}
	return request
}

func TestThePoliciesOfAPlanAreLimited(t *testing.T) {
	spec := map[string]any{"labels": []any{map[string]any{"key": "example.com/k", "value": "v"}}}
	_, err := Compile(t.Context(), labelRules(t, maxPolicies, spec), nil)
	require.NoError(t, err)
	_, err = Compile(t.Context(), labelRules(t, maxPolicies+1, spec), nil)
	require.EqualError(t, err, "there are 2001 policies; the limit is 2000")

	spec["when"] = `"".matches("(abcdefgh){999}")`
	_, err = Compile(t.Context(), labelRules(t, 200, spec), nil)
	require.ErrorContains(t, err, "with LabelRule/r156, the compiled expressions pass the limit of 96 MiB")
}

func TestTheChangesOfAPlanAreLimited(t *testing.T) {
	spec := map[string]any{"annotations": []any{map[string]any{"key": "example.com/k", "valueExpression": `node.name + node.annotations["long"]`}}}
	unsaved, err := Compile(t.Context(), labelRules(t, 1, spec), nil)
	require.NoError(t, err)
	annotations := map[string]string{"long": strings.Repeat("x", 30<<10)}
	fleet := func(yield func(node.Facts) bool) {
		for i := range 10_000 {
			if !yield(node.Facts{Node: node.NewNode(&pb.Node{Name: fmt.Sprint(i), Annotations: annotations}, nil)}) {
				return
			}
		}
	}
	saved := node.NewRules(nil, node.Options{})
	_, err = Nodes(t.Context(), fleet, unsaved.Over(saved, time.Now()), Budgets{Saved: saved}, time.Now())
	require.ErrorIs(t, err, ErrTooLarge)
}
