package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// refused waits until a request fails with the complaint, because an admission policy takes a moment to apply.
func refused(t *testing.T, complaint string, request func() error) {
	t.Helper()
	testenv.Eventually(t, func(collect *assert.CollectT) { assert.ErrorContains(collect, request(), complaint) })
}

func as(c *testenv.Cluster, user, group string) *typedv1.CoreV1Client {
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: []string{group}}
	return typedv1.NewForConfigOrDie(config)
}

func testAnnotations(t *testing.T, c *testenv.Cluster) {
	c.Apply(`{apiVersion: v1, kind: Node, metadata: {name: guarded, annotations: {nodemuster.io/record: "1"}}}`)
	nodes, dryRun := as(c, "system:node:guarded", "system:nodes").Nodes(), []string{metav1.DryRunAll}

	for _, subresources := range [][]string{nil, {"status"}} {
		patch := func(annotations string) error {
			_, err := nodes.Patch(t.Context(), "guarded", types.MergePatchType, []byte(`{"metadata": {"annotations": `+annotations+`}}`),
				metav1.PatchOptions{DryRun: dryRun}, subresources...)
			return err
		}
		for annotations, key := range map[string]string{
			`{"nodemuster.io/record": "2"}`:         ownership.RecordAnnotation,
			`{"nodemuster.io/record": null}`:        ownership.RecordAnnotation,
			`null`:                                  ownership.RecordAnnotation,
			`{"nodemuster.io/accepted": "now"}`:     ownership.AcceptedAnnotation,
			`{"override.nodemuster.io/gpus": "{}"}`: ownership.OverridePrefix + "gpus",
		} {
			refused(t, "a kubelet may not set, change or remove the annotation "+key, func() error { return patch(annotations) })
		}
		require.NoError(t, patch(`{"example.com/own": "1", "notnodemuster.io/own": "1"}`))
	}

	register := func(annotations map[string]string) error {
		_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "new", Annotations: annotations}}, metav1.CreateOptions{DryRun: dryRun})
		return err
	}
	require.ErrorContains(t, register(map[string]string{ownership.RecordAnnotation: "1"}), ownership.RecordAnnotation)
	require.NoError(t, register(nil))
}

func testPortForwarding(t *testing.T, c *testenv.Cluster) {
	forward := func(pod, group string) error {
		return as(c, "viewer", group).RESTClient().Post().Namespace(testenv.Namespace).Resource("pods").Name(pod).SubResource("portforward").Do(t.Context()).Error()
	}
	refused(t, "takes the right to exec in it", func() error { return forward("nodemuster-probe-a", "people") })
	// Looking for the pod comes after admission.
	require.EqualError(t, forward("nodemuster-planner-a", "people"), `pods "nodemuster-planner-a" not found`)
	require.EqualError(t, forward("nodemuster-probe-a", "system:masters"), `pods "nodemuster-probe-a" not found`)
}

func testATenantCannotPoseAsAnInstall(t *testing.T, c *testenv.Cluster) {
	c.Kubectl("create", "role", "tenant", "--verb=create", "--resource=leases")
	c.Kubectl("create", "rolebinding", "tenant", "--role=tenant", "--user=tenant")
	create := func(name string) error {
		lease := "---\n{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: " + name + "}}"
		_, err := c.Exec(t.Context(), lease, "kubectl", "create", "--as=tenant", "--dry-run=server", "--filename=-")
		return err
	}
	refused(t, "only a planner that may create actions.rpc.nodemuster.io may write this Lease", func() error { return create("nodemuster-planner") })
	require.NoError(t, create("their-own"))
}
