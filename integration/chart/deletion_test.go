package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// The planner reads a rule's CRD to tell that the rule was deleted on purpose. The fleet is larger than the limit on
// removals, so the keys would stay if it could not.
func TestTheChartsRightsLetADeletedRulesKeysGo(t *testing.T) {
	const label, taint = "example.com/label", "readiness.k8s.io/network"
	c, names := testenv.Start(t), []string{"a", "b", "c", "d", "e"}
	c.Install()
	c.CreateNodes(corev1.Node{}, names...)
	planner, _ := c.StartServices("--warm-up=0")
	inventory := testenv.Inventory(t, sysfstest.GPUServer())
	for _, name := range names {
		probe := testenv.SimulateProbes(t, planner.Address, c.Credentials(rpc.Planner, rpc.Probe.Name, name))
		require.NoError(t, probe.Set(name, inventory))
	}
	applyLabelRule := func() {
		c.ApplyPolicy(v1alpha1.KindLabelRule, "p", `labels: [{key: `+label+`, value: v}]`)
		c.AwaitLabel(label, "v", names...)
	}
	hasPool := func(node *corev1.Node) bool { return node.Annotations["example.com/nics"] != "" }

	applyLabelRule()
	c.ApplyPolicy(v1alpha1.KindDevicePool, "p", `select: has(device.nic), annotation: example.com/nics`)
	c.ApplyPolicy(v1alpha1.KindReadinessRule, "p", `checks: [{name: fails, expression: "false"}], taint: {key: `+taint+`, effect: NoSchedule}, maxUnavailable: 100%`)
	c.AwaitNodes("the pool", hasPool, names...)
	c.AwaitTaint(taint, true, names...)

	c.Kubectl("delete", "labelrule/p", "devicepool/p", "readinessrule/p")
	c.AwaitNodes("no keys", func(node *corev1.Node) bool {
		return node.Labels[label] == "" && !hasPool(node) && !testenv.HasTaint(node, taint)
	}, names...)

	// Someone who writes their own roles may leave the right out. The rule then counts as absent, and the log says why.
	applyLabelRule()
	c.ForbidPlanner("customresourcedefinitions.apiextensions.k8s.io", "labelrules.nodemuster.io")
	c.Kubectl("delete", "labelrule/p")
	c.AwaitMetric(planner, `nodemuster_rule_held_removals{kind="LabelRule",rule="p"} 5`)
	assert.Contains(t, planner.Log(), "let the planner get its CRDs")
	c.AwaitLabel(label, "v", names...)
}
