package cleanup

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

var targetsMetric = prometheus.NewDesc("nodemuster_cleanup_targets",
	"A CleanupPolicy's targets, by state. The held ones are counted as stale too.", []string{"policy", "state"}, nil)

// collect reads the counts at each scrape, so a policy's series go when it does.
func (c *Controller) collect(metrics chan<- prometheus.Metric) {
	counts := map[string]v1alpha1.TargetCounts{}
	c.locked(func() {
		for name, t := range c.trackers {
			counts[name] = t.counts()
		}
	})
	for name, n := range counts {
		for state, count := range map[string]int32{
			"bound": n.Bound, "unbound": n.Unbound, "stale": n.Stale, "held": n.Held, "blocked": n.Blocked, "failed": n.Failed,
		} {
			metrics <- prometheus.MustNewConstMetric(targetsMetric, prometheus.GaugeValue, float64(count), name, state)
		}
	}
}
