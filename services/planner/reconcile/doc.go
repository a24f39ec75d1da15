// Package reconcile is the machinery that every controller shares: the queue of objects that need a write, its
// back-off, the wait for a write to show in the cache, and the writing of statuses and Events.
//
// The queue holds keys and not actions. A controller is asked for the action only when there is room to send it, so an
// action never goes stale in the queue. Keys are served in order of priority, and each object has at most one action in
// flight.
package reconcile

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodemuster/nodemuster/internal/kube"
)

// Env is what a planner gives to each of its controllers.
type Env struct {
	Cluster *kube.Client
	// Namespace is the one that nodemuster is installed in.
	Namespace string
	Queue     *Queue
	Events    *EventRecorder
	Metrics   prometheus.Registerer
	// AWS is set if the executor has been given access to AWS.
	AWS bool
}
