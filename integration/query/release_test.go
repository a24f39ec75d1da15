package query

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// owned makes a node that has one of everything, ours and not.
func (r *rig) owned(name string) {
	text := fmt.Sprintf(`{"v": 1, "node": "any", "rules": {
		"LabelRule/a": {"keys": ["label:example.com/ours", "label:example.com/edited"], "wrote": {"label:example.com/edited": %q}},
		"DevicePool/b": {"keys": ["annotation:example.com/nics", "resource:example.com/nics"]},
		"ReadinessRule/c": {"keys": ["taint:example.com/gate:NoSchedule"]}}}`, ownership.Digest("ours"))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name:   name,
		Labels: map[string]string{"example.com/ours": "1", "example.com/edited": "theirs", "example.com/theirs": "1", "kubernetes.io/os": "linux"},
		Annotations: map[string]string{
			ownership.RecordAnnotation: text, ownership.AcceptedAnnotation: "once", ownership.OverridePrefix + "c": "{}", "example.com/nics": "[]", "example.com/theirs": "1",
		},
	}}
	node.Spec.Taints = []corev1.Taint{{Key: "example.com/gate", Effect: "NoSchedule"}, {Key: "example.com/gate", Effect: "PreferNoSchedule"}}
	node.Status.Capacity = corev1.ResourceList{"example.com/nics": resource.MustParse("8"), "example.com/theirs": resource.MustParse("1")}
	_, err := r.Client.CoreV1().Nodes().Create(r.t.Context(), node, metav1.CreateOptions{})
	require.NoError(r.t, err)
}

func TestRelease(t *testing.T) {
	shared := clustertest.Start(t)
	const theirTaints = 2
	cases := map[string]func(*testing.T, *rig, string){
		"only what is still ours goes": func(t *testing.T, r *rig, name string) {
			r.mustMuster("release", name)
			node := r.node(name)
			assert.Equal(t, map[string]string{"example.com/edited": "theirs", "example.com/theirs": "1", "kubernetes.io/os": "linux"}, node.Labels)
			assert.Equal(t, map[string]string{"example.com/theirs": "1"}, node.Annotations)
			assert.Equal(t, []corev1.Taint{{Key: "example.com/gate", Effect: "PreferNoSchedule"}, {Key: corev1.TaintNodeNotReady, Effect: "NoSchedule"}}, node.Spec.Taints)
			assert.Equal(t, corev1.ResourceList{"example.com/theirs": resource.MustParse("1")}, node.Status.Capacity)
			assert.Equal(t, node.Status.Capacity, node.Status.Allocatable)
		},
		"--keep-labels removes only our own annotations": func(t *testing.T, r *rig, name string) {
			before := r.node(name)
			r.mustMuster("release", "--keep-labels", name)
			node := r.node(name)
			assert.Equal(t, map[string]string{"example.com/nics": "[]", "example.com/theirs": "1"}, node.Annotations)
			assert.Equal(t, before.Labels, node.Labels)
			assert.Equal(t, before.Spec, node.Spec)
			assert.Equal(t, before.Status, node.Status)
		},
		"a dry run writes nothing": func(t *testing.T, r *rig, name string) {
			before := r.node(name)
			assert.Contains(t, r.mustMuster("release", "--dry-run", name), "1 node: - resource example.com/nics\n")
			assert.Equal(t, before, r.node(name))
		},
		"a damaged record or a missing node fails alone": func(t *testing.T, r *rig, name string) {
			r.owned("damaged")
			r.patchNode("damaged", `{"metadata": {"annotations": {"nodemuster.io/record": "{"}}}`)
			printed, code := r.muster("release", "absent", "damaged", name)
			assert.Equal(t, 1, code)
			assert.Contains(t, printed, `absent: nodes "absent" not found`)
			assert.Contains(t, printed, "damaged: its record cannot be read")
			assert.Contains(t, r.node("damaged").Labels, "example.com/ours")
			assert.NotContains(t, r.node(name).Labels, "example.com/ours")
		},
		"a reserved key keeps its record until its domain is allowed": func(t *testing.T, r *rig, name string) {
			r.Kubectl("label", "node", name, "node-role.kubernetes.io/gpu=")
			r.Kubectl("annotate", "node", name, "--overwrite",
				ownership.RecordAnnotation+`={"v": 1, "node": "any", "rules": {"LabelRule/a": {"keys": ["label:node-role.kubernetes.io/gpu"]}}}`)
			before := r.node(name)
			printed, code := r.muster("release", name)
			assert.Equal(t, 1, code)
			assert.Contains(t, printed, "its record names the reserved label node-role.kubernetes.io/gpu")
			assert.Equal(t, before, r.node(name))
			r.mustMuster("release", name, "--allowed-domains=node-role.kubernetes.io")
			assert.NotContains(t, r.node(name).Labels, "node-role.kubernetes.io/gpu")
		},
		"a caller who cannot see the Lease must force it": func(t *testing.T, r *rig, name string) {
			r.Kubectl("create", "clusterrole", "nodes", "--verb=get,list,patch", "--resource=nodes,nodes/status")
			r.Kubectl("create", "clusterrolebinding", "nodes", "--clusterrole=nodes", "--user=operator")
			operator, err := r.Impersonate("operator")
			require.NoError(t, err)
			clustertest.Eventually(t, func(t *assert.CollectT) {
				_, code := r.muster("release", name, "--kubeconfig="+operator, "--dry-run")
				assert.Zero(t, code)
			})
			printed, code := r.muster("release", name, "--kubeconfig="+operator)
			assert.Equal(t, 1, code)
			assert.Contains(t, printed, "you may not list Leases")
			assert.Contains(t, r.node(name).Labels, "example.com/ours")
			r.mustMuster("release", name, "--kubeconfig="+operator, "--force")
			assert.NotContains(t, r.node(name).Labels, "example.com/ours")
		},
		"a writer racing on taints loses none": func(t *testing.T, r *rig, name string) {
			var (
				writer sync.WaitGroup
				added  int
			)
			ctx, stop := context.WithCancel(t.Context())
			writer.Go(func() {
				for ; ctx.Err() == nil && added < 40; added++ {
					assert.NoError(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
						node, err := r.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
						if err == nil {
							node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: fmt.Sprint("example.com/racer-", added), Effect: "NoSchedule"})
							_, err = r.Client.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{})
						}
						return err
					}))
				}
			})
			r.mustMuster("release", name)
			stop()
			writer.Wait()
			assert.Len(t, r.node(name).Spec.Taints, theirTaints+added)
			assert.NotContains(t, r.node(name).Annotations, ownership.RecordAnnotation)
		},
	}
	made := 0
	for sentence, check := range cases {
		made++
		t.Run(sentence, func(t *testing.T) {
			r, name := &rig{Cluster: clustertest.Use(t, shared.Cluster), t: t}, fmt.Sprint("node-", made)
			r.owned(name)
			check(t, r, name)
		})
	}
}
