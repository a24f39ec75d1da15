package clustertest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// Patience is only ever used up by a test that fails.
const Patience = time.Minute

// Eventually runs a check until it passes.
func Eventually(tb testing.TB, check func(*assert.CollectT)) {
	tb.Helper()
	require.EventuallyWithT(tb, check, Patience, 25*time.Millisecond)
}

// AwaitPolicy returns a policy once its status is of its present generation, and it passes a check.
func AwaitPolicy[Policy any](tb testing.TB, in dynamic.ResourceInterface, name string, check func(*assert.CollectT, *Policy)) (live *Policy) {
	tb.Helper()
	Eventually(tb, func(t *assert.CollectT) {
		object, err := in.Get(tb.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		var common struct {
			Status v1alpha1.Status `json:"status"`
		}
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &common))
		require.Equal(t, object.GetGeneration(), common.Status.ObservedGeneration)
		live = new(Policy)
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, live))
		check(t, live)
	})
	return live
}

// AwaitEvents waits until the Events about an object, each as "Type Reason", are exactly these.
func (c *Cluster) AwaitEvents(tb testing.TB, namespace, name string, want ...string) {
	tb.Helper()
	Eventually(tb, func(t *assert.CollectT) {
		events, err := c.Client.CoreV1().Events(namespace).List(tb.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		require.NoError(t, err)
		var got []string
		for _, event := range events.Items {
			got = append(got, event.Type+" "+event.Reason)
		}
		assert.Equal(t, want, got)
	})
}
