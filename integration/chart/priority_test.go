package chart

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

func TestThePodsAreAdmittedWhereSystemPriorityNeedsAQuota(t *testing.T) {
	configuration, err := filepath.Abs("testdata/limited-priority.yaml")
	require.NoError(t, err)
	c := testenv.Start(t, "--admission-control-config-file="+configuration)
	c.Helm("--skip-crds", "--set=provisioner.enabled=true,networkPolicy.enabled=true,monitoring.dashboard=true")
	objects := render(t, "provisioner: {enabled: true}")
	create := func(namespace, component string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: component}, Spec: objects.pod(component)}
		_, err := c.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	for _, component := range allComponents {
		testenv.Eventually(t, func(t *assert.CollectT) { assert.NoError(t, create(testenv.Namespace, component), component) })
		assert.ErrorContains(t, create(metav1.NamespaceDefault, component), "insufficient quota to match these scopes", component)
	}
}
