package cleanup_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// left is when the node was seen to go.
var left = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const (
	byName     = "nodeName: object.spec.node\n"
	byHostname = "hostname: object.spec.node\n"
)

func source(t *testing.T, spec string) *v1alpha1.CleanupPolicy {
	t.Helper()
	p := &v1alpha1.CleanupPolicy{ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "p-uid"}}
	p.Spec.Target = v1alpha1.CleanupTarget{APIVersion: "example.com/v1", Kind: "Backend"}
	require.NoError(t, yaml.Unmarshal([]byte(spec), &p.Spec))
	return p
}

func compile(t *testing.T, spec string) *cleanup.Policy {
	t.Helper()
	p, err := cleanup.Compile(source(t, spec), v1alpha1.CleanupAuto)
	require.NoError(t, err)
	return p
}

// node is the Node "a" with that UID, on that machine.
func node(uid, machine string) cleanup.Node {
	return cleanup.Node{Name: "a", Hostname: "a", UID: uid, Machine: ownership.MachineID{SystemUUID: machine}}
}

// bound is the record of node("first", "m1").
func bound(edits ...func(*ownership.Binding)) *ownership.Binding {
	b := &ownership.Binding{TargetUID: "t-uid", Node: "a", NodeUID: "first", Machine: ownership.MachineID{SystemUUID: "m1"}}
	for _, edit := range edits {
		edit(b)
	}
	return b
}

func marked(b *ownership.Binding) { b.Stale = ownership.StaleMark{Since: left, PolicyUID: "p-uid"} }

func hosted(b *ownership.Binding) { b.Hostname = "a" }

func on(uid, machine string) func(*ownership.Binding) {
	return func(b *ownership.Binding) { b.NodeUID, b.Machine.SystemUUID = uid, machine }
}

// backend is pinned to "a", and carries a record as the executor would have written it.
func backend(record *ownership.Binding, edits ...func(*unstructured.Unstructured)) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"namespace": "team", "name": "t", "uid": "t-uid"},
		"spec":     map[string]any{"node": "a"},
	}}
	if record != nil {
		annotated("p", record.Encode())(object)
	}
	if record.IsStale() {
		object.SetLabels(map[string]string{ownership.StateLabel: ownership.StateStale})
	}
	for _, edit := range edits {
		edit(object)
	}
	return object
}

func annotated(policyName, record string) func(*unstructured.Unstructured) {
	return func(object *unstructured.Unstructured) {
		_ = unstructured.SetNestedField(object.Object, record, "metadata", "annotations", ownership.BindingPrefix+policyName)
	}
}

func pinned(to any) func(*unstructured.Unstructured) {
	return func(object *unstructured.Unstructured) { object.Object["spec"] = map[string]any{"node": to} }
}

func deleting(object *unstructured.Unstructured) {
	object.SetDeletionTimestamp(&metav1.Time{Time: left})
	object.SetFinalizers([]string{"example.com/drain"})
}
