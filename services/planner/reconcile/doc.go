// Package reconcile is the machinery that every controller shares: the queue of objects that need a write,
// its back-off, the wait for a write to show in the cache, statuses and Events.
//
// The queue holds keys and not actions. An action is made only when there is room to send it, so nothing
// grows stale while it waits. The most urgent go first, and each object has one in flight at a time.
package reconcile

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodemuster/nodemuster/internal/kube"
)

// Env is what a planner gives to each of its controllers.
type Env struct {
	Cluster *kube.Client
	// Namespace is the install's.
	Namespace string
	Queue     *Queue
	Events    *EventRecorder
	Metrics   prometheus.Registerer
}
