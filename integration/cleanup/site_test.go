package cleanup

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var (
	backends = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "backends"}
	sites    atomic.Int32
)

// site is one test's corner of the cluster. Its name is that of a namespace and of a policy, and starts its nodes' names.
type site struct {
	*clustertest.Cluster

	t                        *testing.T
	name                     string
	backends, pods, policies dynamic.ResourceInterface
}

func newSite(t *testing.T, c *clustertest.Cluster) *site {
	name := fmt.Sprintf("site%d", sites.Add(1))
	s := &site{
		Cluster: c, t: t, name: name,
		backends: c.Dynamic.Resource(backends).Namespace(name),
		pods:     c.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(name),
		policies: c.Dynamic.Resource(v1alpha1.KindCleanupPolicy.Resource()),
	}
	s.create(s.core("namespaces", ""), `{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, name)
	s.create(s.core("serviceaccounts", name), `{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`)
	t.Cleanup(func() { _ = s.policies.Delete(context.Background(), s.name, metav1.DeleteOptions{}) })
	return s
}

func (s *site) core(resource, namespace string) dynamic.ResourceInterface {
	return s.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(namespace)
}

func (s *site) create(in dynamic.ResourceInterface, format string, args ...any) *unstructured.Unstructured {
	s.t.Helper()
	var object unstructured.Unstructured
	require.NoError(s.t, yaml.Unmarshal(fmt.Appendf(nil, format, args...), &object))
	created, err := in.Create(s.t.Context(), &object, metav1.CreateOptions{})
	require.NoError(s.t, err)
	return created
}

func (s *site) patch(in dynamic.ResourceInterface, name, patch string, subresource ...string) *unstructured.Unstructured {
	s.t.Helper()
	text, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(s.t, err)
	patched, err := in.Patch(s.t.Context(), name, types.MergePatchType, text, metav1.PatchOptions{}, subresource...)
	require.NoError(s.t, err)
	return patched
}

func (s *site) get(in dynamic.ResourceInterface, name string) *unstructured.Unstructured {
	s.t.Helper()
	object, err := in.Get(s.t.Context(), name, metav1.GetOptions{})
	require.NoError(s.t, err)
	return object
}

func (s *site) remove(in dynamic.ResourceInterface, name string) {
	s.t.Helper()
	require.NoError(s.t, in.Delete(s.t.Context(), name, metav1.DeleteOptions{}))
}

func (s *site) node(name string) string { return s.name + "-" + name }

func (s *site) hostname(name string) string { return "host-" + s.node(name) }

func (s *site) addNode(name, machine, providerID string) {
	s.t.Helper()
	s.create(s.core("nodes", ""), `{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %s}},
		spec: {providerID: %q}, status: {nodeInfo: {systemUUID: %q}}}`, s.node(name), s.hostname(name), providerID, machine)
}

func (s *site) removeNode(name string) {
	s.t.Helper()
	s.remove(s.core("nodes", ""), s.node(name))
}

// addBackend adds a target that is pinned to the node of its own name.
func (s *site) addBackend(name string) *unstructured.Unstructured {
	s.t.Helper()
	return s.create(s.backends, `{apiVersion: example.com/v1, kind: Backend, metadata: {name: %s}, spec: {nodeName: %s, hostname: %s}}`,
		name, s.node(name), s.hostname(name))
}

// pin adds bare-metal nodes, each with a target.
func (s *site) pin(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.addNode(name, "machine-"+name, "")
		s.addBackend(name)
	}
}

func (s *site) addPod(name, owner, node string, phase corev1.PodPhase, finalizers string) *unstructured.Unstructured {
	s.t.Helper()
	s.create(s.pods, `{apiVersion: v1, kind: Pod, spec: {nodeName: %s, containers: [{name: main, image: none}]},
		metadata: {name: %s, finalizers: [%s], ownerReferences: [{apiVersion: example.com/v1, kind: Backend, name: %s, uid: %s}]}}`,
		s.node(node), name, finalizers, owner, s.get(s.backends, owner).GetUID())
	return s.patch(s.pods, name, fmt.Sprintf("status: {phase: %s}", phase), "status")
}

// policyWith is the site's policy, with the given fields of a spec over the usual ones.
func (s *site) policyWith(fields string) *v1alpha1.CleanupPolicy {
	s.t.Helper()
	p := &v1alpha1.CleanupPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: string(v1alpha1.KindCleanupPolicy)},
		ObjectMeta: metav1.ObjectMeta{Name: s.name},
		Spec: v1alpha1.CleanupPolicySpec{
			Target: v1alpha1.CleanupTarget{APIVersion: "example.com/v1", Kind: "Backend", Namespaces: []string{s.name}}, NodeName: "object.spec.nodeName",
		},
	}
	require.NoError(s.t, yaml.Unmarshal([]byte("{"+fields+"}"), &p.Spec))
	return p
}

const byHostname = `nodeName: "", hostname: object.spec.hostname, `

func (s *site) addPolicy(fields string) *unstructured.Unstructured {
	s.t.Helper()
	text, err := json.Marshal(s.policyWith(fields))
	require.NoError(s.t, err)
	return s.create(s.policies, "%s", text)
}

func (s *site) editPolicy(fields string) {
	s.t.Helper()
	s.patch(s.policies, s.name, "spec: {"+fields+"}")
}

func (s *site) awaitStatus(check func(*assert.CollectT, v1alpha1.CleanupPolicyStatus)) v1alpha1.CleanupPolicyStatus {
	s.t.Helper()
	return clustertest.AwaitPolicy(s.t, s.policies, s.name, func(t *assert.CollectT, live *v1alpha1.CleanupPolicy) { check(t, live.Status) }).Status
}

type counts = v1alpha1.TargetCounts

func (s *site) awaitCounts(want counts) v1alpha1.CleanupPolicyStatus {
	s.t.Helper()
	return s.awaitStatus(func(t *assert.CollectT, status v1alpha1.CleanupPolicyStatus) { assert.Equal(t, want, status.Targets) })
}

// awaitCondition waits for a condition that, written as "True Reason: message", contains want.
func (s *site) awaitCondition(name, want string) {
	s.t.Helper()
	s.awaitStatus(func(t *assert.CollectT, status v1alpha1.CleanupPolicyStatus) {
		condition := meta.FindStatusCondition(status.Conditions, name)
		require.NotNil(t, condition)
		assert.Contains(t, fmt.Sprintf("%s %s: %s", condition.Status, condition.Reason, condition.Message), want)
	})
}

// awaitRecord waits until a target records its node, and is marked Stale or not.
func (s *site) awaitRecord(in dynamic.ResourceInterface, name string, stale bool) (binding *ownership.Binding) {
	s.t.Helper()
	clustertest.Eventually(s.t, func(t *assert.CollectT) {
		object, err := in.Get(s.t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		binding, err = ownership.ParseBinding(object.GetAnnotations()[ownership.BindingPrefix+s.name])
		require.NoError(t, err)
		assert.Equal(t, stale, binding.IsStale())
		assert.Equal(t, stale, object.GetLabels()["nodemuster.io/state"] == "Stale")
	})
	return binding
}

func (s *site) awaitBound(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.awaitRecord(s.backends, name, false)
	}
}

func (s *site) awaitGone(in dynamic.ResourceInterface, names ...string) {
	s.t.Helper()
	for _, name := range names {
		clustertest.Eventually(s.t, func(t *assert.CollectT) {
			_, err := in.Get(s.t.Context(), name, metav1.GetOptions{})
			assert.True(t, apierrors.IsNotFound(err), "%s should be deleted", name)
		})
	}
}

func (s *site) assertAlive(in dynamic.ResourceInterface, names ...string) {
	s.t.Helper()
	for _, name := range names {
		assert.Nil(s.t, s.get(in, name).GetDeletionTimestamp(), "%s should be left alive", name)
	}
}
