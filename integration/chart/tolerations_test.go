package chart

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/examples"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func exampleTaints(t *testing.T) (taints []corev1.Taint) {
	for _, example := range examples.Policies(t, filepath.Join(testenv.Root(), "deploy", "examples")) {
		if example.GetFields()["kind"].GetStringValue() == string(v1alpha1.KindReadinessRule) {
			var gate v1alpha1.ReadinessRule
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(example.AsMap(), &gate))
			taints = append(taints, corev1.Taint{Key: string(gate.Spec.Taint.Key), Value: gate.Spec.Taint.Value, Effect: gate.Spec.Taint.Effect})
		}
	}
	require.NotEmpty(t, taints)
	return taints
}

func TestWhatThePodsTolerate(t *testing.T) {
	objects := render(t, "planner: {tolerations: [{key: example.com/own, operator: Exists}]}")
	tolerating := func(taint corev1.Taint) (names []string) {
		for _, component := range components {
			if scheduling.TolerationsTolerateTaint(klog.Background(), objects.pod(component).Tolerations, &taint, false) {
				names = append(names, component)
			}
		}
		return names
	}
	for _, taint := range exampleTaints(t) {
		assert.Equal(t, components, tolerating(taint), "add %s to the tolerations in _server.tpl", taint.Key)
	}
	for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
		for key, want := range map[string][]string{
			"node-role.kubernetes.io/control-plane": components,
			ownership.ReconfiguringTaint:            components,
			"CriticalAddonsOnly":                    components,
			"example.com/own":                       {"probe", "planner"},
			"example.com/other":                     {"probe"},
			corev1.TaintNodeOutOfService:            {"probe"},
		} {
			assert.Equal(t, want, tolerating(corev1.Taint{Key: key, Effect: effect}), "%s:%s", key, effect)
		}
	}
}

func TestAGateReportsThatItWouldShutThePodsOut(t *testing.T) {
	c := testenv.Start(t)
	c.Install()
	c.Apply(`{apiVersion: v1, kind: Node, metadata: {name: gpu, labels: {kubernetes.io/os: linux, pool: gpu}}}`)
	c.ApplyPolicy(v1alpha1.KindReadinessRule, "own",
		`nodeSelector: {matchLabels: {pool: gpu}}, checks: [{name: c, expression: "true"}], taint: {key: example.com/own, effect: NoSchedule}`)
	c.StartServices("--warm-up=0")
	awaitDegraded := func(reason, message string) {
		t.Helper()
		c.Policies(v1alpha1.KindReadinessRule).AwaitCondition("own", v1alpha1.ConditionDegraded, " "+reason+": ", message)
	}
	awaitDegraded("TaintNotTolerated", "example.com/own:NoSchedule is not tolerated by the planner or the executor")

	c.Helm("--set-json", `planner.tolerations=[{"key": "example.com/own", "operator": "Exists"}]`)
	awaitDegraded("TaintNotTolerated", "Add the taint to the chart's executor.tolerations.")

	c.Apply(`{apiVersion: v1, kind: Node, metadata: {name: system, labels: {kubernetes.io/os: linux}}}`)
	awaitDegraded("AsExpected", "")
}
