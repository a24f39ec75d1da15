package testenv

import (
	"context"
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// Resource reads and writes the objects of one resource in one namespace.
type Resource struct {
	// Client is for requests that need options, or that a test expects to fail.
	Client dynamic.ResourceInterface

	t T
}

// Resource returns a resource in a namespace. The namespace is empty for a cluster-scoped resource.
func (c *Cluster) Resource(resource schema.GroupVersionResource, namespace string) Resource {
	return Resource{Client: c.Dynamic.Resource(resource).Namespace(namespace), t: c.t}
}

// Core returns a resource of the core API group, such as "pods".
func (c *Cluster) Core(resource, namespace string) Resource {
	return c.Resource(corev1.SchemeGroupVersion.WithResource(resource), namespace)
}

// CreateNamespace creates a namespace.
func (c *Cluster) CreateNamespace(name string) {
	c.t.Helper()
	c.Core("namespaces", "").Create(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, name)
}

// Parse formats YAML as fmt.Sprintf does, and returns the object that it describes.
func Parse(t T, format string, args ...any) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	Check(t, yaml.Unmarshal(fmt.Appendf(nil, format, args...), object))
	return object
}

// Create creates the object that Parse returns for the same arguments.
func (r Resource) Create(format string, args ...any) *unstructured.Unstructured {
	r.t.Helper()
	return r.Restore(Parse(r.t, format, args...))
}

// Restore creates an object from an earlier copy of it, as restoring a backup does. It gets a new UID.
func (r Resource) Restore(backup *unstructured.Unstructured) *unstructured.Unstructured {
	r.t.Helper()
	backup = backup.DeepCopy()
	backup.SetUID("")
	backup.SetResourceVersion("")
	created, err := r.Client.Create(r.t.Context(), backup, metav1.CreateOptions{})
	Check(r.t, err)
	return created
}

// Get returns an object that must exist.
func (r Resource) Get(name string) *unstructured.Unstructured {
	r.t.Helper()
	object := r.Lookup(name)
	require.NotNil(r.t, object, "%s does not exist", name)
	return object
}

// Lookup returns an object, or nil if it does not exist.
func (r Resource) Lookup(name string) *unstructured.Unstructured {
	r.t.Helper()
	object, err := r.Client.Get(r.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	Check(r.t, err)
	return object
}

// Patch applies a JSON merge patch that is written in YAML, and returns the patched object.
func (r Resource) Patch(name, patch string, subresource ...string) *unstructured.Unstructured {
	r.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	Check(r.t, err)
	patched, err := r.Client.Patch(r.t.Context(), name, types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
	Check(r.t, err)
	return patched
}

// Delete deletes an object, and does not wait for its finalizers.
func (r Resource) Delete(name string) {
	r.t.Helper()
	Check(r.t, r.Client.Delete(r.t.Context(), name, metav1.DeleteOptions{}))
}

// DeleteAllOnCleanup deletes all of the objects when the test ends, after the processes that the test
// starts from now on have been killed.
func (r Resource) DeleteAllOnCleanup() {
	r.t.Cleanup(func() {
		assert.NoError(r.t, r.Client.DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
}

// AwaitGone waits until the objects no longer exist.
func (r Resource) AwaitGone(names ...string) {
	r.t.Helper()
	for _, name := range names {
		Eventually(r.t, func(t *assert.CollectT) {
			_, err := r.Client.Get(r.t.Context(), name, metav1.GetOptions{})
			assert.True(t, apierrors.IsNotFound(err), "%s should be deleted", name)
		})
	}
}

// Await waits until an object exists and passes a check, and returns it.
func Await[Object any](r Resource, name string, check func(*assert.CollectT, *Object)) (live *Object) {
	r.t.Helper()
	Eventually(r.t, func(t *assert.CollectT) {
		object, err := r.Client.Get(r.t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		live = convert[Object](t, object)
		check(t, live)
	})
	return live
}

func convert[Object any](t require.TestingT, object *unstructured.Unstructured) *Object {
	converted := new(Object)
	require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, converted))
	return converted
}

// AwaitEvents waits until the Events about an object are exactly these. Each is written as
// "Type Reason", or as "Type Reason: message" if the message matters too.
func (c *Cluster) AwaitEvents(namespace, name string, want ...string) {
	c.t.Helper()
	Eventually(c.t, func(t *assert.CollectT) {
		events, err := c.Client.CoreV1().Events(namespace).List(c.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		require.NoError(t, err)
		var got []string
		for i, event := range events.Items {
			got = append(got, event.Type+" "+event.Reason)
			if i < len(want) && strings.Contains(want[i], ": ") {
				got[i] += ": " + event.Message
			}
		}
		assert.Equal(t, want, got)
	})
}
