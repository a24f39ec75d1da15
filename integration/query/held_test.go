package query

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestWhatMusterSaysOfHoldsAndDamage(t *testing.T) {
	s := &transcript{fixture: newFixture(t)}
	s.Kubectl("apply", "-f", "testdata/policies.yaml")
	s.awaitIdle()

	s.plan("-f", "mistyped.yaml", "--fail-on", "disruption")
	s.Kubectl("apply", "-f", "testdata/mistyped.yaml")
	s.awaitHold(v1alpha1.KindLabelRule, "gpus")
	s.plan("--fail-on", "changes", "--max-undecided", "1")
	s.run("nodes")
	s.run("explain", "gpu-1")
	s.run("approve", "LabelRule/gpus")

	// The pool selects on the label, so its own removals come due and are held in turn.
	s.awaitHold(v1alpha1.KindDevicePool, "fabric")
	s.plan()
	s.run("find", "--where", "size(gpus) == 8")
	s.Kubectl("apply", "-f", "testdata/policies.yaml")
	s.AwaitLabel("example.com/gpu.count", "8", gpuNodes...)
	s.awaitIdle()

	// Two nodes are closed when the gate is edited to evict with room for one.
	s.Policies(v1alpha1.KindReadinessRule).Patch("all-devices", "spec: {maxUnavailable: 2}")
	s.report(testenv.Inventory(t, sysfstest.GPUServer(), fallsOff), "gpu-2", "gpu-3")
	s.AwaitTaint("example.com/hardware", true, "gpu-2", "gpu-3")
	s.Kubectl("apply", "-f", "testdata/evicting.yaml")
	s.await("gpu-2", func(node *pb.GetNodeResponse) bool { return node.GetNode().GetHeld() })
	s.awaitIdle()
	s.run("explain", "gpu-2")
	s.plan()
	s.Kubectl("apply", "-f", "testdata/policies.yaml")
	s.report(testenv.Inventory(t, sysfstest.GPUServer()), "gpu-2", "gpu-3")
	s.AwaitTaint("example.com/hardware", false, "gpu-2", "gpu-3")
	s.awaitIdle()

	s.Kubectl("annotate", "node", "gpu-4", "gpu-5", "--overwrite", ownership.RecordAnnotation+"=\x1b[2J")
	s.run("override", "gpu-4", "all-devices", "--closed", "--for", "1h", "--reason", "firmware")
	s.AwaitTaint("example.com/hardware", true, "gpu-4")
	s.run("override", "gpu-4", "all-devices", "--clear")
	s.run("override", "gpu-4", "all-devices", "--for", "1h", "--reason", "firmware is done")
	assert.NotContains(t, s.Node("gpu-4").Annotations, ownership.OverridePrefix+"all-devices")
	s.run("accept", "gpu-4")
	s.awaitIdle()
	assert.True(t, testenv.HasTaint(s.Node("gpu-4"), "example.com/hardware"))
	s.run("nodes")
	s.run("explain", "gpu-4")
	s.run("find", "--where", "size(gpus) == 8", "--count", "5")
	s.Kubectl("annotate", "node", "gpu-4", ownership.RecordAnnotation+"-")
	s.AwaitTaint("example.com/hardware", false, "gpu-4")

	s.compareWith("held.txt")
}

func TestMusterNamesOnlyTheCommandsThatReleaseAHold(t *testing.T) {
	f := newFixture(t)

	// A key passes from an edited rule to one that gives it another value. Both wait, but only the first has a hold.
	const labels = `nodeSelector: {matchExpressions: [{key: example.com/block, operator: Exists}]}, labels: [{key: example.com/%s, value: %s}]`
	f.ApplyPolicy(v1alpha1.KindLabelRule, "first", fmt.Sprintf(labels, "tier", "gold"))
	f.AwaitLabel("example.com/tier", "gold", gpuNodes...)
	f.ApplyPolicy(v1alpha1.KindLabelRule, "second", fmt.Sprintf(labels, "tier", "silver"))
	f.Policies(v1alpha1.KindLabelRule).AwaitCondition("second", v1alpha1.ConditionDegraded, "Conflict")
	f.ApplyPolicy(v1alpha1.KindLabelRule, "first", fmt.Sprintf(labels, "teir", "gold"))
	f.awaitHold(v1alpha1.KindLabelRule, "first")
	explained := f.mustMuster("explain", "gpu-1")
	assert.Contains(t, explained, "muster approve LabelRule/first\n")
	assert.NotContains(t, explained, "muster approve LabelRule/second")
	printed, code := f.muster("plan", "--fail-on", "removals")
	assert.Contains(t, printed, "  5 nodes: ~ label example.com/tier=silver (was gold), held\n")
	assert.Contains(t, printed, "--fail-on removals: the plan has 5 removals")
	assert.Equal(t, 2, code)

	// A gate that no longer selects a node reads no override there.
	const gate = `conditions: [{type: example.com/Up, requiredStatus: "True"}], taint: {key: example.com/down, effect: NoSchedule}, maxUnavailable: 100%%,
		nodeSelector: {matchExpressions: [{key: example.com/%s, operator: Exists}]}`
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "up", fmt.Sprintf(gate, "block"))
	f.AwaitTaint("example.com/down", true, gpuNodes...)
	f.ApplyPolicy(v1alpha1.KindReadinessRule, "up", fmt.Sprintf(gate, "blokc"))
	f.await("gpu-1", func(node *pb.GetNodeResponse) bool {
		return slices.Contains(node.GetNode().GetRemovalsHeld(), "ReadinessRule/up")
	})
	assert.NotContains(t, f.mustMuster("explain", "gpu-1"), "muster override")
	printed, code = f.muster("override", "gpu-1", "up", "--for", "1h", "--reason", "test")
	assert.Contains(t, printed, "up no longer selects gpu-1, so an override cannot lift its taint")
	assert.Equal(t, 1, code)
	f.awaitHold(v1alpha1.KindReadinessRule, "up")
	f.mustMuster("approve", "ReadinessRule/up")
	f.AwaitTaint("example.com/down", false, gpuNodes...)
}
