package preview

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// labelledFleet returns nodes that carry the label of LabelRule/x.
func labelledFleet(size int) (fleet []node.Facts) {
	for i := range size {
		name := fmt.Sprintf("n%02d", i)
		record := fmt.Sprintf(`{"v": 1, "node": %q, "rules": {"LabelRule/x": {"keys": ["label:a.com/b"]}}}`, name)
		fleet = append(fleet, node.Facts{Node: node.NewNode(&pb.Node{
			Name: name, Uid: name, Labels: map[string]string{"a.com/b": "true"}, Annotations: map[string]string{ownership.RecordAnnotation: record},
		}, nil)})
	}
	return fleet
}

func TestAPlanSaysWhatWouldBeHeld(t *testing.T) {
	const right, typo = `{when: node.name != "unselected", labels: [{key: a.com/b, value: "true"}]}`, `{when: node.name != "unselected", labels: [{key: a.com/b, value: ture}]}`
	for name, test := range map[string]struct {
		saved, unsaved string
		prune          bool
		nodes          int
		use            *pb.BudgetUse
		// held is part of the problem's message, or empty if every node changes.
		held string
	}{
		"a typo":                    {saved: right, unsaved: typo, nodes: 20, held: "Removals on 20 node(s) would be held: they pass maxRemovals (10%, at least 3)"},
		"a raised limit":            {saved: right, unsaved: `{maxRemovals: 100%, when: node.name != "unselected", labels: [{key: a.com/b, value: ture}]}`, nodes: 20},
		"few enough nodes":          {saved: right, unsaved: typo, nodes: 3},
		"few, after a recent one":   {saved: right, unsaved: typo, nodes: 3, use: &pb.BudgetUse{Rule: "LabelRule/x", RecentRemovals: 1}, held: "3 node(s)"},
		"an edit of a rule on hold": {saved: right, unsaved: typo, nodes: 3, use: &pb.BudgetUse{Rule: "LabelRule/x", Held: true}},
		"a deletion":                {saved: right, prune: true, nodes: 20},
		"an absent rule":            {nodes: 20, held: "Restore the rule, or run `muster approve LabelRule/x`"},
	} {
		t.Run(name, func(t *testing.T) {
			rules := func(spec string) []*node.Rule {
				if spec == "" {
					return nil
				}
				compiled, err := compile(t, object(t, "LabelRule", spec))
				require.NoError(t, err)
				return compiled.Rules
			}
			saved := node.NewRules(rules(test.saved), node.Options{})
			over := saved.Overlay(rules(test.unsaved), test.prune, now)
			fleet := append(labelledFleet(test.nodes), newNode("unselected", ""))
			made, err := Nodes(t.Context(), slices.Values(fleet), over, Budgets{saved, []*pb.BudgetUse{test.use}}, now)
			require.NoError(t, err)
			if test.held == "" {
				assert.EqualValues(t, test.nodes, made.GetChanging())
				assert.Empty(t, made.GetHeld())
				assert.Empty(t, made.GetProblems())
				return
			}
			assert.Empty(t, made.GetChanges())
			require.Len(t, made.GetHeld(), 1)
			assert.Len(t, made.GetHeld()[0].GetNodes(), test.nodes)
			require.Len(t, made.GetProblems(), 1)
			assert.Equal(t, node.ReasonMaxRemovals, made.GetProblems()[0].GetReason())
			assert.Contains(t, made.GetProblems()[0].GetMessage(), test.held)
		})
	}
}
