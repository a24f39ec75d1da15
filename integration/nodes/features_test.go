package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/kube"
)

const nodeFeature = `{apiVersion: nfd.k8s-sigs.io/v1alpha1, kind: NodeFeature,
	metadata: {name: %s, labels: {nfd.node.kubernetes.io/node-name: a}}, spec: {labels: %s}}`

func TestAVendorsLabelsAreRelayed(t *testing.T) {
	const relay = `labelsExpression: 'features.withPrefix("vendor.example/")', keyPrefixes: [vendor.example/], featureNamespaces: [vendor], takeOver: true`
	f := newFixture(t)
	f.CreateNodes(corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"vendor.example/earlier": "1"}}}, "a")
	f.report(gpuServer(t), "a")
	f.ApplyPolicy(v1alpha1.KindLabelRule, "relay", relay)
	f.awaitCounts(v1alpha1.KindLabelRule, "relay", v1alpha1.NodeCounts{Selected: 1, Converged: 1})

	crd, err := f.Exec(t.Context(), "", "helm", "template", testenv.Chart(), "--set", "nodeFeatureCRD=true", "--show-only", "templates/nodefeature-crd.yaml")
	require.NoError(t, err)
	f.InstallCRDs(f.WriteFile("crd-*.yaml", crd))
	f.CreateNamespace("vendor")
	f.CreateNamespace("tenant")
	vendor, tenant := f.Resource(kube.NodeFeatures, "vendor"), f.Resource(kube.NodeFeatures, "tenant")
	tenant.Create(nodeFeature, "tool", `{vendor.example/forged: "1"}`)
	vendor.Create(nodeFeature, "tool", `{vendor.example/earlier: "1", vendor.example/model: x, vendor.example/dropped: "1", other.example/key: "1"}`)
	f.AwaitLabel("vendor.example/model", "x", "a")
	vendor.Patch("tool", `{"spec": {"labels": {"vendor.example/dropped": null}}}`)
	f.AwaitLabel("vendor.example/dropped", "", "a")
	relayed := map[string]string{"vendor.example/earlier": "1", "vendor.example/model": "x"}
	require.Equal(t, relayed, f.Node("a").Labels)

	// A plan reads a namespace that no saved rule names.
	unsaved := f.WriteFile("rule-*.yaml", testenv.Manifest(v1alpha1.KindLabelRule, "tenant",
		`labelsExpression: features, keyPrefixes: [vendor.example/], featureNamespaces: [tenant]`))
	assert.Contains(t, f.Muster("plan", "--planner", f.planner.Address, "--insecure", "-f", unsaved), "+ label vendor.example/forged=1")

	vendor.Create(nodeFeature, "broken", `{vendor.example/bad: "not a value"}`)
	status := f.awaitCounts(v1alpha1.KindLabelRule, "relay", v1alpha1.NodeCounts{Selected: 1, Failed: 1})
	requireCondition(t, status, "Degraded", "True", "InvalidFeatures", "vendor/broken")

	// The tool stops, and then the planner restarts.
	vendor.Delete("broken")
	vendor.Delete("tool")
	f.awaitCounts(v1alpha1.KindLabelRule, "relay", v1alpha1.NodeCounts{Selected: 1, Converged: 1})
	f.planner.Kill()
	require.NoError(t, f.planner.Start())
	f.catchUp()
	require.Equal(t, relayed, f.Node("a").Labels)

	f.planner.Kill()
	f.Muster("release", "--force")
	assert.Equal(t, map[string]string{"vendor.example/earlier": "1"}, f.Node("a").Labels, "only what was there before the rule stays")
}
