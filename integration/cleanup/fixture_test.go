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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var (
	backends = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "backends"}
	fixtures atomic.Int32
)

// fixture is one test's part of a shared cluster. The test's namespace and its policy have the
// fixture's name, and the names of its nodes start with it.
type fixture struct {
	*testenv.Cluster

	t                               *testing.T
	name                            string
	nodes, backends, pods, policies testenv.Resource
}

func newFixture(t *testing.T, c *testenv.Cluster) *fixture {
	c, name := c.For(t), fmt.Sprintf("test%d", fixtures.Add(1))
	f := &fixture{
		Cluster: c, t: t, name: name,
		nodes: c.Core("nodes", ""), backends: c.Resource(backends, name), pods: c.Core("pods", name), policies: c.Policies(v1alpha1.KindCleanupPolicy),
	}
	c.CreateNamespace(name)
	c.Core("serviceaccounts", name).Create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`)
	t.Cleanup(func() { _ = f.policies.Client.Delete(context.Background(), f.name, metav1.DeleteOptions{}) })
	return f
}

func (f *fixture) node(name string) string { return f.name + "-" + name }

func (f *fixture) hostname(name string) string { return "host-" + f.node(name) }

func (f *fixture) addNode(name, machine, providerID string) {
	f.t.Helper()
	f.nodes.Create(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %s}},
		spec: {providerID: %q}, status: {nodeInfo: {systemUUID: %q}}}`, f.node(name), f.hostname(name), providerID, machine)
}

func (f *fixture) removeNode(name string) {
	f.t.Helper()
	f.nodes.Delete(f.node(name))
}

// addBackend adds a target that is pinned to the node of its own name.
func (f *fixture) addBackend(name string) *unstructured.Unstructured {
	f.t.Helper()
	return f.backends.Create(`{apiVersion: example.com/v1, kind: Backend, metadata: {name: %s}, spec: {nodeName: %s, hostname: %s}}`,
		name, f.node(name), f.hostname(name))
}

// pin adds bare-metal nodes, each with a target.
func (f *fixture) pin(names ...string) {
	f.t.Helper()
	for _, name := range names {
		f.addNode(name, "machine-"+name, "")
		f.addBackend(name)
	}
}

func (f *fixture) addPod(name, owner, node string, phase corev1.PodPhase, finalizers string) *unstructured.Unstructured {
	f.t.Helper()
	f.pods.Create(`{apiVersion: v1, kind: Pod, spec: {nodeName: %s, containers: [{name: main, image: none}]},
		metadata: {name: %s, finalizers: [%s], ownerReferences: [{apiVersion: example.com/v1, kind: Backend, name: %s, uid: %s}]}}`,
		f.node(node), name, finalizers, owner, f.backends.Get(owner).GetUID())
	return f.pods.Patch(name, fmt.Sprintf("status: {phase: %s}", phase), "status")
}

// policyWith returns the fixture's policy. The given fields replace those of the usual spec.
func (f *fixture) policyWith(fields string) *v1alpha1.CleanupPolicy {
	f.t.Helper()
	p := &v1alpha1.CleanupPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: string(v1alpha1.KindCleanupPolicy)},
		ObjectMeta: metav1.ObjectMeta{Name: f.name},
		Spec: v1alpha1.CleanupPolicySpec{
			Target: v1alpha1.CleanupTarget{APIVersion: "example.com/v1", Kind: "Backend", Namespaces: []string{f.name}}, NodeName: "object.spec.nodeName",
		},
	}
	require.NoError(f.t, yaml.Unmarshal([]byte("{"+fields+"}"), &p.Spec))
	return p
}

const byHostname = `nodeName: "", hostname: object.spec.hostname, `

func (f *fixture) addPolicy(fields string) *unstructured.Unstructured {
	f.t.Helper()
	text, err := json.Marshal(f.policyWith(fields))
	require.NoError(f.t, err)
	return f.policies.Create("%s", text)
}

func (f *fixture) editPolicy(fields string) {
	f.t.Helper()
	f.policies.Patch(f.name, "spec: {"+fields+"}")
}

func (f *fixture) awaitStatus(check func(*assert.CollectT, v1alpha1.CleanupPolicyStatus)) v1alpha1.CleanupPolicyStatus {
	f.t.Helper()
	return testenv.AwaitPolicy(f.policies, f.name, func(t *assert.CollectT, live *v1alpha1.CleanupPolicy) { check(t, live.Status) }).Status
}

type counts = v1alpha1.TargetCounts

func (f *fixture) awaitCounts(want counts) v1alpha1.CleanupPolicyStatus {
	f.t.Helper()
	return f.awaitStatus(func(t *assert.CollectT, status v1alpha1.CleanupPolicyStatus) { assert.Equal(t, want, status.Targets) })
}

// awaitCondition waits for a condition that, written as "True Reason: message", contains want.
func (f *fixture) awaitCondition(name, want string) {
	f.t.Helper()
	f.policies.AwaitCondition(f.name, name, want)
}

// awaitRecord waits until a target records its node, and is marked Stale or not.
func (f *fixture) awaitRecord(in testenv.Resource, name string, stale bool) (binding *ownership.Binding) {
	f.t.Helper()
	testenv.Await(in, name, func(t *assert.CollectT, object *metav1.PartialObjectMetadata) {
		var err error
		binding, err = ownership.ParseBinding(object.GetAnnotations()[ownership.BindingPrefix+f.name])
		require.NoError(t, err)
		assert.Equal(t, stale, binding.IsStale())
		assert.Equal(t, stale, object.GetLabels()["nodemuster.io/state"] == "Stale")
	})
	return binding
}

func (f *fixture) awaitBound(names ...string) {
	f.t.Helper()
	for _, name := range names {
		f.awaitRecord(f.backends, name, false)
	}
}

func (f *fixture) assertAlive(in testenv.Resource, names ...string) {
	f.t.Helper()
	for _, name := range names {
		assert.Nil(f.t, in.Get(name).GetDeletionTimestamp(), "%s should be left alive", name)
	}
}
