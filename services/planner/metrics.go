package planner

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

func (p *Planner) registerMetrics() {
	metrics := promauto.With(p.config.Metrics)
	p.otherInstalls = metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "nodemuster_waiting_for_install",
		Help: "1 while this planner does not dispatch because the install in another namespace does.",
	}, []string{"other_namespace"})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "nodemuster_leader",
		Help: "1 on the replica that dispatches, and 0 on any other.",
	}, func() float64 {
		if p.leading.Load() {
			return 1
		}
		return 0
	})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "nodemuster_queued_actions",
		Help: "Objects with an action waiting, in flight or backing off.",
	}, func() float64 { return float64(p.env.Queue.Len()) })
}
