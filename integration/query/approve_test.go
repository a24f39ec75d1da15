package query

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var gpuNodes = []string{"gpu-1", "gpu-2", "gpu-3", "gpu-4", "gpu-5"}

const vendorLabel = "example.com/nvidia"

func (f *fixture) labelVendor(vendor string) {
	f.t.Helper()
	f.ApplyPolicy(v1alpha1.KindLabelRule, "gpus", fmt.Sprintf(`when: 'gpus.exists(g, g.vendorId == %q)', labels: [{key: %s, value: "true"}]`, vendor, vendorLabel))
}

// awaitHold waits until a rule holds its removals on every GPU node.
func (f *fixture) awaitHold(kind v1alpha1.Kind, name string) {
	f.t.Helper()
	type anyRule struct {
		Status v1alpha1.NodeRuleStatus `json:"status"`
	}
	testenv.AwaitPolicy(f.Policies(kind), name, func(t *assert.CollectT, rule *anyRule) {
		require.NotNil(t, rule.Status.Hold)
		assert.EqualValues(t, len(gpuNodes), rule.Status.Hold.Nodes)
		assert.EqualValues(t, len(gpuNodes), rule.Status.Nodes.Held)
	})
}

func TestApprovingARule(t *testing.T) {
	f := newFixture(t)
	rules := f.Policies(v1alpha1.KindLabelRule)
	approval := func() string { return rules.Get("gpus").GetAnnotations()[v1alpha1.ApprovedAnnotation] }
	f.labelVendor("10de")
	f.AwaitLabel(vendorLabel, "true", gpuNodes...)
	assert.Equal(t, "LabelRule/gpus has nothing to approve. Nothing was written.\n", f.mustMuster("approve", "labelrule.nodemuster.io/gpus"))

	f.labelVendor("10DE")
	f.awaitHold(v1alpha1.KindLabelRule, "gpus")
	const endOfInput = "\x04"
	for _, refusal := range []string{"n\n", "\n", "yellow\n", endOfInput} {
		asking := f.startOnTerminal("approve", "LabelRule/gpus")
		shown := asking.awaitQuestion()
		assert.Contains(t, shown, "LabelRule/gpus is holding removals on 5 nodes.\n")
		assert.Contains(t, shown, "  gpu-5: held by maxRemovals: label example.com/nvidia would be removed")
		printed, code := asking.finish(refusal)
		assert.Equal(t, "muster: not approved; nothing was written\n", printed)
		assert.Equal(t, 1, code)
	}

	asking := f.startOnTerminal("approve", "LabelRule/gpus")
	asking.awaitQuestion()
	require.NoError(t, asking.command.Process.Signal(os.Interrupt))
	printed, _ := asking.finish("")
	assert.Equal(t, "muster: not approved; nothing was written\n", printed)

	asking = f.startOnTerminal("approve", "LabelRule/gpus")
	asking.awaitQuestion()
	f.labelVendor("10dE")
	printed, code := asking.finish("y\n")
	assert.Contains(t, printed, "LabelRule/gpus has changed since it was shown, so nothing was written")
	assert.Equal(t, 1, code)
	assert.Empty(t, approval())
	f.awaitHold(v1alpha1.KindLabelRule, "gpus")
	f.AwaitLabel(vendorLabel, "true", gpuNodes...)

	asking = f.startOnTerminal("approve", "LabelRule/gpus")
	asking.awaitQuestion()
	rules.Patch("gpus", `{metadata: {labels: {team: ml}}}`) // This changes the version and not the generation.
	printed, code = asking.finish("Yes\n")
	assert.Equal(t, "Approved LabelRule/gpus for 5 nodes.\n", printed)
	assert.Zero(t, code)
	f.AwaitLabel(vendorLabel, "", gpuNodes...)

	for _, approve := range []func() (string, int){
		func() (string, int) { return f.startOnTerminal("approve", "labelrules/gpus", "-y").finish("") },
		func() (string, int) { return f.muster("approve", "labelrules/gpus") },
	} {
		f.labelVendor("10de")
		f.AwaitLabel(vendorLabel, "true", gpuNodes...)
		f.labelVendor("10DE")
		f.awaitHold(v1alpha1.KindLabelRule, "gpus") // The earlier approval is still on the rule, and releases nothing.
		printed, code = approve()
		assert.NotContains(t, printed, "Approve?")
		assert.Zero(t, code, printed)
		f.AwaitLabel(vendorLabel, "", gpuNodes...)
	}

	require.NoError(t, f.planner.Stop())
	before := approval()
	f.labelVendor("15b3")
	printed, code = f.muster("approve", "LabelRule/gpus")
	assert.Contains(t, printed, "the status of LabelRule/gpus does not describe its latest edit yet")
	assert.Equal(t, 1, code)
	assert.Equal(t, before, approval())
}

func TestApprovingAnAbsentRule(t *testing.T) {
	f := &fixture{Cluster: testenv.Start(t), t: t}
	const (
		record = `{"v": 1, "node": "any", "future": 12345678901234567890, "rules": {
			"LabelRule/gone": {"keys": ["label:example.com/gone"]%s}, "LabelRule/other": {"keys": ["label:example.com/other"]}}}`
		approved = `, "deleted": true`
	)
	create := func(text string, names ...string) {
		f.CreateNodes(corev1.Node{ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{"example.com/gone": "1", "example.com/other": "1"}, Annotations: map[string]string{ownership.RecordAnnotation: text},
		}}, names...)
	}
	assertRecords := func(suffix string, names ...string) {
		t.Helper()
		for _, name := range names {
			assert.JSONEq(t, fmt.Sprintf(record, suffix), f.Node(name).Annotations[ownership.RecordAnnotation], name)
		}
	}
	create(fmt.Sprintf(record, ""), append([]string{"leaves", "replaced"}, gpuNodes...)...)
	create("{", "damaged")

	for name, refusal := range map[string]string{
		"LabelRule/misspelt":     "muster: there is no LabelRule/misspelt, and no node's record names it\n",
		"CleanupPolicy/misspelt": "muster: there is no CleanupPolicy/misspelt\n",
	} {
		printed, code := f.muster("approve", name)
		assert.Equal(t, refusal, printed)
		assert.Equal(t, 1, code)
	}

	asking := f.startOnTerminal("approve", "LabelRule/gone")
	assert.Equal(t, `LabelRule/gone does not exist, and is still recorded on 7 nodes: gpu-1, gpu-2, gpu-3 and 4 more.
  7 nodes: - label example.com/gone
Skipping 1 node whose record is damaged: damaged.

Approve? [y/N] `, asking.awaitQuestion())
	f.ApplyPolicy(v1alpha1.KindLabelRule, "gone", `labels: [{key: example.com/gone, value: "1"}]`)
	printed, code := asking.finish("y\n")
	assert.Contains(t, printed, "LabelRule/gone has been created since it was shown as absent")
	assert.Equal(t, 1, code)
	assertRecords("", gpuNodes...)

	f.Kubectl("delete", "crd", "labelrules.nodemuster.io")
	testenv.Eventually(t, func(t *assert.CollectT) {
		served, err := f.Dynamic.ServedResources(f.t.Context(), v1alpha1.GroupVersion)
		require.NoError(t, err)
		assert.NotContains(t, fmt.Sprint(served), "labelrules")
	})
	asking = f.startOnTerminal("approve", "LabelRule/gone")
	assert.Contains(t, asking.awaitQuestion(), "The CRD labelrules.nodemuster.io is missing, so these keys stay frozen")
	f.Kubectl("label", "node", "gpu-1", "example.com/conflict=1")
	f.Kubectl("delete", "node", "leaves", "replaced")
	create(fmt.Sprintf(record, ""), "replaced", "later")
	printed, code = asking.finish("y\n")
	assert.Equal(t, "Approved LabelRule/gone for 5 nodes. Its keys stay until the CRD is back.\n", printed)
	assert.Zero(t, code)
	assertRecords(approved, gpuNodes...)
	assertRecords("", "replaced", "later")
	assert.Contains(t, f.Node("gpu-1").Annotations[ownership.RecordAnnotation], "12345678901234567890")
	assert.Equal(t, "{", f.Node("damaged").Annotations[ownership.RecordAnnotation])

	f.InstallCRDs(filepath.Join(testenv.Chart(), "crds", "nodemuster.io_labelrules.yaml"))
	f.planner, _ = f.StartServices("--warm-up=0")
	f.AwaitLabel("example.com/gone", "", gpuNodes...)
	f.AwaitEvents("default", "other", "Warning RemovalsHeld")
	f.AwaitLabel("example.com/other", "1", gpuNodes...)
	assert.Contains(t, f.mustMuster("explain", "gpu-1"), "muster approve LabelRule/other\n")
	planned := &transcript{fixture: f}
	planned.plan()
	assert.Contains(t, planned.text.String(), "LabelRule/other does not exist and was not seen being deleted, so its removals on 7 node(s) are held.")
	assert.Contains(t, f.mustMuster("approve", "LabelRule/other"), "Approved LabelRule/other for 7 nodes. The planner will remove its keys.\n")
	f.AwaitLabel("example.com/other", "", gpuNodes...)
}
