// Package reconciletest builds the reconcile.Env that a test of a controller needs.
package reconciletest

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// Env returns the environment of a planner that is installed in the namespace "install" and is not the leader.
func Env(tb testing.TB, cluster *rest.Config) reconcile.Env {
	client, err := kube.NewClient(cluster)
	require.NoError(tb, err)
	queue := reconcile.NewQueue(reconcile.DefaultWindow)
	return reconcile.Env{
		Cluster: client, Namespace: "install", Queue: queue,
		Events: reconcile.NewEventRecorder(queue, func() bool { return false }), Metrics: prometheus.NewPedanticRegistry(),
	}
}
