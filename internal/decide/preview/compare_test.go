package preview

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

type totals struct{ changes, removals, newTaints, undecided int }

// compare edits the one saved policy, which is named x. An empty spec is a policy that does not exist.
func compare(t *testing.T, kind, before, after string, use *pb.BudgetUse, fleet ...node.Facts) (sum totals) {
	t.Helper()
	compiled := func(spec string) *Unsaved {
		request := &pb.PlanRequest{Prune: true, Compare: true}
		if spec != "" {
			request.Policies = []*structpb.Struct{object(t, kind, "{"+spec+"}")}
		}
		unsaved, err := Compile(t.Context(), request, ownership.DefaultAllowedDomains())
		require.NoError(t, err)
		return unsaved
	}
	rules, unsaved := compiled(before).Rules, compiled(after)
	for _, rule := range rules {
		rule.UID, rule.Created, rule.Edited = "saved", now.Add(-time.Minute), true
	}
	saved := node.NewRules(rules, node.Options{})
	made, err := unsaved.PlanNodes(t.Context(), slices.Values(fleet), unsaved.Over(saved, now), Budgets{saved, []*pb.BudgetUse{use}}, now)
	require.NoError(t, err)
	assert.Len(t, fleet, int(made.GetTotal()))
	for _, group := range slices.Concat(made.GetChanges(), made.GetHeld()) {
		sum.changes += len(group.GetNodes())
		sum.removals += int(group.GetRemovals())
		sum.newTaints += int(group.GetNewTaints())
	}
	for _, problem := range made.GetProblems() {
		if sum.newTaints += int(problem.GetNewTaints()); problem.GetReason() == node.ReasonExpressionFailed {
			sum.undecided += len(problem.GetNodes())
		}
	}
	return sum
}

func TestWhatAnEditToAGateCauses(t *testing.T) {
	const (
		fails      = "checks: [{name: c, expression: 'false'}], "
		passes     = "checks: [{name: c, expression: 'true'}], "
		noSchedule = "taint: {key: a.com/b, effect: NoSchedule}"
		noExecute  = "taint: {key: a.com/b, effect: NoExecute}"
		failing    = fails + noSchedule
	)
	open := []node.Facts{newNode("a", ""), newNode("b", "")}
	closed := []node.Facts{newNode("a", `{"keys": ["taint:a.com/b:NoSchedule"], "gate": {"uid": "saved", "closed": {"since": "2030-01-01T00:00:00Z", "tripped": true}}}`,
		&pb.Taint{Key: "a.com/b", Effect: "NoSchedule"})}
	cordoned, notReady := newNode("a", ""), newNode("b", "")
	cordoned.Node.Unschedulable, notReady.Node.Conditions = true, []*pb.NodeCondition{{Type: "Ready", Status: "Unknown"}}
	outOfService, reserved := []node.Facts{cordoned, notReady}, []node.Facts{newNode("a", "", &pb.Taint{Key: "nvidia.com/gpu", Effect: "NoSchedule"})}

	for sentence, c := range map[string]struct {
		before, after string
		fleet         []node.Facts
		want          totals
	}{
		"a new gate closes nodes":                   {"", failing, open, totals{changes: 2, newTaints: 2}},
		"a taint that waits for a slot counts":      {"", failing + ", maxUnavailable: 0", open, totals{newTaints: 2}},
		"nodes that were about to close do not":     {failing, failing + ", recoverAfter: 1m", open, totals{}},
		"nor do those that were already waiting":    {failing + ", maxUnavailable: 0", failing + ", maxUnavailable: 0, recoverAfter: 1m", open, totals{}},
		"a lower limit closes nothing":              {failing, failing + ", maxUnavailable: 1", open, totals{}},
		"a higher limit closes those that waited":   {failing + ", maxUnavailable: 1", failing, open, totals{changes: 1, newTaints: 1}},
		"a node that is out of service is not hurt": {"", failing, outOfService, totals{changes: 2}},
		"unless its pods are evicted":               {"", fails + noExecute + ", maxUnavailable: 2", outOfService, totals{changes: 2, newTaints: 2}},
		"someone else's taint leaves it in service": {"", failing, reserved, totals{changes: 1, newTaints: 1}},
		"a closed node gets another key":            {failing, fails + "taint: {key: a.com/c, effect: NoSchedule}", closed, totals{changes: 2}},
		"a closed node is evicted":                  {failing, fails + noExecute, closed, totals{changes: 2, newTaints: 1}},
		"a corrected check opens a node":            {failing, passes + noSchedule, closed, totals{changes: 1}},
		"a mistyped selector lets a failing one go": {failing, failing + ", nodeSelector: {matchLabels: {a: b}}", closed, totals{changes: 1, removals: 1}},
		"so does deleting the gate":                 {failing, "", closed, totals{changes: 1, removals: 1}},
		"but not where it was about to open anyway": {passes + noSchedule, "", closed, totals{}},
	} {
		t.Run(sentence, func(t *testing.T) {
			assert.Equal(t, c.want, compare(t, "ReadinessRule", c.before, c.after, nil, c.fleet...))
		})
	}
}

func TestWhatAnEditToALabelRuleCauses(t *testing.T) {
	const (
		right  = `labels: [{key: a.com/b, value: "true"}]`
		typo   = `labels: [{key: a.com/b, value: ture}]`
		broken = `labels: [{key: a.com/b, valueExpression: 'node.labels["zone"]'}]`
	)
	hold := &pb.BudgetUse{Rule: "LabelRule/x", Held: true}
	one := func(key string) []node.Facts {
		record := fmt.Sprintf(`{"v": 1, "node": "a", "rules": {"LabelRule/x": {"keys": [%q]}}}`, key+":a.com/b")
		return []node.Facts{{Node: node.NewNode(&pb.Node{
			Name: "a", Uid: "a", Labels: map[string]string{"a.com/b": "theirs"}, Resources: map[string]string{"a.com/b": "8"},
			Annotations: map[string]string{"a.com/b": "old", ownership.RecordAnnotation: record},
		}, nil)}}
	}
	resource := func(value string) string { return `resources: [{key: a.com/b, value: "` + value + `"}]` }
	const annotation = "annotations: [{key: a.com/b, value: old}]"

	for sentence, c := range map[string]struct {
		before, after string
		use           *pb.BudgetUse
		fleet         []node.Facts
		want          totals
	}{
		"a typo on few nodes":               {right, typo, nil, labelledFleet(2), totals{changes: 2, removals: 2}},
		"a typo that is held":               {right, typo, nil, labelledFleet(20), totals{changes: 20, removals: 20}},
		"a hold that is there already":      {typo, typo + ", takeOver: true", hold, labelledFleet(20), totals{}},
		"a limit that releases it":          {typo, typo + ", maxRemovals: 100%", hold, labelledFleet(20), totals{changes: 20, removals: 20}},
		"the correction of a held typo":     {typo, right, hold, labelledFleet(20), totals{}},
		"an absent rule stays absent":       {"", "", hold, labelledFleet(20), totals{}},
		"an expression that starts to fail": {right, broken, nil, labelledFleet(2), totals{undecided: 2}},
		"one that failed already":           {broken, broken + ", takeOver: true", nil, labelledFleet(2), totals{}},
		"a lowered resource":                {resource("8"), resource("7"), nil, one("resource"), totals{changes: 1, removals: 1}},
		"a raised resource":                 {resource("8"), resource("1Ki"), nil, one("resource"), totals{changes: 1}},
		"an annotation's new value":         {annotation, "annotations: [{key: a.com/b, value: new}]", nil, one("annotation"), totals{changes: 1}},
		"replacing someone else's value":    {annotation, annotation + ", takeOver: true, " + right, nil, one("annotation"), totals{changes: 1, removals: 1}},
	} {
		t.Run(sentence, func(t *testing.T) {
			assert.Equal(t, c.want, compare(t, "LabelRule", c.before, c.after, c.use, c.fleet...))
		})
	}
}

func TestADeletionThatIsComingAnywayCountsOnlyIfItGoesFurther(t *testing.T) {
	deletion := func(policy, name string, due time.Duration, held string, withClaim bool) *pb.PlanResponse {
		return &pb.PlanResponse{Cleanup: &pb.CleanupPlan{Changes: []*pb.CleanupChange{{
			Policy: policy, Step: "Delete", Object: &pb.ObjectRef{Name: name}, Due: timestamppb.New(now.Add(due)), Held: held, WithClaim: withClaim,
		}}}}
	}
	tomorrow := func() *pb.PlanResponse { return deletion("p", "a", 24*time.Hour, "", false) }
	for sentence, c := range map[string]struct {
		before, after *pb.PlanResponse
		counts        bool
	}{
		"the same":             {tomorrow(), tomorrow(), false},
		"under another policy": {tomorrow(), deletion("q", "a", 24*time.Hour, "", false), false},
		"later":                {tomorrow(), deletion("p", "a", 48*time.Hour, "", false), false},
		"overdue either way":   {deletion("p", "a", -time.Hour, "", false), deletion("p", "a", -2*time.Hour, "", false), false},
		"another object":       {tomorrow(), deletion("p", "b", 24*time.Hour, "", false), true},
		"sooner, though held":  {tomorrow(), deletion("p", "a", time.Hour, "too many", false), true},
		"no longer held":       {deletion("p", "a", 24*time.Hour, "too many", false), tomorrow(), true},
		"with its claim":       {tomorrow(), deletion("p", "a", 24*time.Hour, "", true), true},
	} {
		Subtract(c.after, c.before, now)
		assert.Equal(t, c.counts, len(c.after.GetCleanup().GetChanges()) == 1, sentence)
	}
}
