package node

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/reconcile/reconciletest"
)

// slowTruth needs more than any allowance, and reads `node` so that no two nodes share its result.
const slowTruth = `lists.range(4000).all(i, i >= 0) && node.name != ""`

func slowLabelRule(dryRun bool) *node.Rule {
	return node.CompileLabelRule(&v1alpha1.LabelRule{ObjectMeta: metav1.ObjectMeta{Name: "slow", UID: "slow"}, Spec: v1alpha1.LabelRuleSpec{
		NodeRuleSpec: v1alpha1.NodeRuleSpec{DryRun: dryRun}, When: slowTruth, Labels: []v1alpha1.Setting{{Key: "example.com/slow", Value: new("yes")}},
	}}, nil)
}

// withSlowRule runs a test on the node "a", under a rule and a gate on the condition Healthy.
func withSlowRule(t *testing.T, rule *node.Rule, before func(*Controller), test func(*testing.T, *Controller)) {
	synctest.Test(t, func(t *testing.T) {
		c := New(reconciletest.Env(t, &rest.Config{}), Hooks{TotalsChanged: func(string) {}, Changed: func(string) {}})
		before(c)
		go c.Run(t.Context())
		gate := node.CompileReadinessRule(&v1alpha1.ReadinessRule{
			ObjectMeta: metav1.ObjectMeta{Name: "gate", UID: "gate", CreationTimestamp: metav1.Now()},
			Spec: v1alpha1.ReadinessRuleSpec{
				Conditions: []v1alpha1.ConditionRequirement{{Type: "Healthy", RequiredStatus: "True"}}, Taint: v1alpha1.Taint{Key: "example.com/gate", Effect: "NoSchedule"},
			},
		}, nil)
		c.SetRules(node.NewRules([]*node.Rule{rule, gate}, node.Options{}))
		setHealthy(c, "True")
		c.NodesListed()
		time.Sleep(time.Second)
		test(t, c)
	})
}

func setHealthy(c *Controller, status string) {
	c.SetNode(&pb.Node{Name: "a", Uid: "a", ResourceVersion: "1", Conditions: []*pb.NodeCondition{{Type: "Healthy", Status: status}}})
	synctest.Wait()
}

func TestADryRunThatHasNotFinishedHoldsUpNoTaint(t *testing.T) {
	rule := slowLabelRule(true)
	takeTheTurn := func(c *Controller) { c.turn <- struct{}{} }
	withSlowRule(t, rule, takeTheTurn, func(t *testing.T, c *Controller) {
		states := func() [node.Failed + 1]int { totals, _ := c.Totals(rule); return totals.ByState }
		require.True(t, c.Synced())
		setHealthy(c, "False")
		require.True(t, closes(c, "a"))
		require.Equal(t, 1, states()[node.Unknown])

		<-c.turn
		synctest.Wait()
		require.Equal(t, 1, states()[node.Pending])

		c.SetRules(node.NewRules(nil, node.Options{}))
		time.Sleep(time.Second)
		require.Nil(t, c.stateOf("a").paces, "its results go with it")
	})
}

func TestASlowRuleIsEnforcedOnceItHasRun(t *testing.T) {
	withSlowRule(t, slowLabelRule(false), func(*Controller) {}, func(t *testing.T, c *Controller) {
		require.Equal(t, []string{"+label example.com/slow=yes (LabelRule/slow)"}, describe(c.Take("a").GetNode()))
	})
}

func TestUntilASlowRuleHasRunOnlyATaintIsWritten(t *testing.T) {
	neverRun := func(c *Controller) { c.slow[node.Publishers].queue.ShutDown() }
	withSlowRule(t, slowLabelRule(false), neverRun, func(t *testing.T, c *Controller) {
		require.Nil(t, c.Take("a"))
		require.NotNil(t, c.uncounted, "removals wait for the rule")
		setHealthy(c, "False")
		require.Equal(t, []string{"+taint example.com/gate:NoSchedule (ReadinessRule/gate: closed: condition Healthy is False)"}, describe(c.Take("a").GetNode()))
	})
}

func TestALargeDryRunIsCompiledAfterTheRulesThatEnforce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := New(reconciletest.Env(t, &rest.Config{}), Hooks{TotalsChanged: func(string) {}, Changed: func(string) {}})
		w := NewRuleWatcher(nodes, nil, 0)
		for _, kind := range node.Kinds() {
			w.listed(kind, cache.State{Phase: cache.Synced})
		}
		set := func(name string, generation int64, dryRun bool) {
			var labels []any
			for i := range 3 {
				labels = append(labels, map[string]any{"key": fmt.Sprint("example.com/", i), "valueExpression": `"a"` + strings.Repeat(" ", 4000)})
			}
			object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"dryRun": dryRun, "labels": labels}}}
			object.SetName(name)
			object.SetGeneration(generation)
			w.set(v1alpha1.KindLabelRule, object)
		}
		set("dry", 1, true)
		set("deleted", 1, true)
		set("stopped", 1, false)
		require.False(t, nodes.Rules().Get("LabelRule/stopped").DryRun)
		set("stopped", 2, true)
		require.True(t, nodes.Rules().Get("LabelRule/stopped").DryRun, "a rule stops enforcing at once")
		require.Equal(t, "LabelRule/deleted", w.delete("LabelRule/deleted").ID)
		require.Equal(t, []string{"LabelRule/dry"}, nodes.Rules().Uncompiled)

		go w.compilePostponed(t.Context())
		synctest.Wait()
		require.Empty(t, nodes.Rules().Uncompiled)
		require.NoError(t, nodes.Rules().Get("LabelRule/dry").Err)
		require.Nil(t, nodes.Rules().Get("LabelRule/deleted"))
		nodes.work.ShutDown()
	})
}
