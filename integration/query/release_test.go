package query

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// owned makes a node that has one of everything, ours and not.
func (f *fixture) owned(name string) {
	text := fmt.Sprintf(`{"v": 1, "node": "any", "rules": {
		"LabelRule/a": {"keys": ["label:example.com/ours", "label:example.com/edited"], "wrote": {"label:example.com/edited": %q}},
		"DevicePool/b": {"keys": ["annotation:example.com/nics", "resource:example.com/nics"]},
		"ReadinessRule/c": {"keys": ["taint:example.com/gate:NoSchedule"]}}}`, ownership.Digest("ours"))
	node := corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Labels: map[string]string{"example.com/ours": "1", "example.com/edited": "theirs", "example.com/theirs": "1", "kubernetes.io/os": "linux"},
		Annotations: map[string]string{
			ownership.RecordAnnotation: text, ownership.AcceptedAnnotation: "once", ownership.OverridePrefix + "c": "{}", "example.com/nics": "[]", "example.com/theirs": "1",
		},
	}}
	node.Spec.Taints = []corev1.Taint{{Key: "example.com/gate", Effect: "NoSchedule"}, {Key: "example.com/gate", Effect: "PreferNoSchedule"}}
	node.Status.Capacity = corev1.ResourceList{"example.com/nics": resource.MustParse("8"), "example.com/theirs": resource.MustParse("1")}
	f.CreateNodes(node, name)
}

func TestRelease(t *testing.T) {
	shared := testenv.Start(t)
	const theirTaints = 2
	cases := map[string]func(*testing.T, *fixture, string){
		"only what is still ours goes": func(t *testing.T, f *fixture, name string) {
			f.mustMuster("release", name)
			node := f.Node(name)
			assert.Equal(t, map[string]string{"example.com/edited": "theirs", "example.com/theirs": "1", "kubernetes.io/os": "linux"}, node.Labels)
			assert.Equal(t, map[string]string{"example.com/theirs": "1"}, node.Annotations)
			assert.Equal(t, []corev1.Taint{{Key: "example.com/gate", Effect: "PreferNoSchedule"}, {Key: corev1.TaintNodeNotReady, Effect: "NoSchedule"}}, node.Spec.Taints)
			assert.Equal(t, corev1.ResourceList{"example.com/theirs": resource.MustParse("1")}, node.Status.Capacity)
			assert.Equal(t, node.Status.Capacity, node.Status.Allocatable)
		},
		"--keep-labels removes only our own annotations": func(t *testing.T, f *fixture, name string) {
			before := f.Node(name)
			f.mustMuster("release", "--keep-labels", name)
			node := f.Node(name)
			assert.Equal(t, map[string]string{"example.com/nics": "[]", "example.com/theirs": "1"}, node.Annotations)
			assert.Equal(t, before.Labels, node.Labels)
			assert.Equal(t, before.Spec, node.Spec)
			assert.Equal(t, before.Status, node.Status)
		},
		"a dry run writes nothing": func(t *testing.T, f *fixture, name string) {
			before := f.Node(name)
			assert.Contains(t, f.mustMuster("release", "--dry-run", name), "1 node: - resource example.com/nics\n")
			assert.Equal(t, before, f.Node(name))
		},
		"a damaged record or a missing node fails alone": func(t *testing.T, f *fixture, name string) {
			f.owned("damaged")
			f.Core("nodes", "").Patch("damaged", `{"metadata": {"annotations": {"nodemuster.io/record": "{"}}}`)
			printed, code := f.muster("release", "absent", "damaged", name)
			assert.Equal(t, 1, code)
			assert.Contains(t, printed, `absent: nodes "absent" not found`)
			assert.Contains(t, printed, "damaged: its record cannot be read")
			assert.Contains(t, f.Node("damaged").Labels, "example.com/ours")
			assert.NotContains(t, f.Node(name).Labels, "example.com/ours")
		},
		"a reserved key keeps its record until its domain is allowed": func(t *testing.T, f *fixture, name string) {
			f.Kubectl("label", "node", name, "node-role.kubernetes.io/gpu=")
			f.Kubectl("annotate", "node", name, "--overwrite",
				ownership.RecordAnnotation+`={"v": 1, "node": "any", "rules": {"LabelRule/a": {"keys": ["label:node-role.kubernetes.io/gpu"]}}}`)
			before := f.Node(name)
			printed, code := f.muster("release", name)
			assert.Equal(t, 1, code)
			assert.Contains(t, printed, "its record names the reserved label node-role.kubernetes.io/gpu")
			assert.Equal(t, before, f.Node(name))
			f.mustMuster("release", name, "--allowed-domains=node-role.kubernetes.io")
			assert.NotContains(t, f.Node(name).Labels, "node-role.kubernetes.io/gpu")
		},
		"a caller who cannot see the Lease must force it": func(t *testing.T, f *fixture, name string) {
			f.Kubectl("create", "clusterrole", "nodes", "--verb=get,list,patch", "--resource=nodes,nodes/status")
			f.Kubectl("create", "clusterrolebinding", "nodes", "--clusterrole=nodes", "--user=operator")
			operator := f.Impersonate("operator")
			testenv.Eventually(t, func(t *assert.CollectT) {
				_, code := f.muster("release", name, "--kubeconfig="+operator, "--dry-run")
				assert.Zero(t, code)
			})
			printed, code := f.muster("release", name, "--kubeconfig="+operator)
			assert.Equal(t, 1, code)
			assert.Contains(t, printed, "you may not list Leases")
			assert.Contains(t, f.Node(name).Labels, "example.com/ours")
			f.mustMuster("release", name, "--kubeconfig="+operator, "--force")
			assert.NotContains(t, f.Node(name).Labels, "example.com/ours")
		},
		"a writer racing on taints loses none": func(t *testing.T, f *fixture, name string) {
			var (
				writer sync.WaitGroup
				added  int
			)
			ctx, stop := context.WithCancel(t.Context())
			writer.Go(func() {
				for ; ctx.Err() == nil && added < 40; added++ {
					assert.NoError(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
						node, err := f.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
						if err == nil {
							node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: fmt.Sprint("example.com/racer-", added), Effect: "NoSchedule"})
							_, err = f.Client.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{})
						}
						return err
					}))
				}
			})
			f.mustMuster("release", name)
			stop()
			writer.Wait()
			assert.Len(t, f.Node(name).Spec.Taints, theirTaints+added)
			assert.NotContains(t, f.Node(name).Annotations, ownership.RecordAnnotation)
		},
	}
	made := 0
	for sentence, check := range cases {
		made++
		t.Run(sentence, func(t *testing.T) {
			f, name := &fixture{Cluster: shared.For(t), t: t}, fmt.Sprint("node-", made)
			f.owned(name)
			check(t, f, name)
		})
	}
}
