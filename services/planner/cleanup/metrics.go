package cleanup

import "github.com/prometheus/client_golang/prometheus"

var targetsMetric = prometheus.NewDesc("nodemuster_cleanup_targets",
	"A CleanupPolicy's targets, by state. The held ones are counted as stale too.", []string{"policy", "state"}, nil)

// collector reads the counts at each scrape, so a policy's series go when it does.
type collector struct{ *Controller }

func (collector) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- targetsMetric }

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	var collected []prometheus.Metric
	c.locked(func() {
		for name, t := range c.trackers {
			n := t.counts()
			for state, count := range map[string]int32{
				"bound": n.Bound, "unbound": n.Unbound, "stale": n.Stale, "held": n.Held, "blocked": n.Blocked, "failed": n.Failed,
			} {
				collected = append(collected, prometheus.MustNewConstMetric(targetsMetric, prometheus.GaugeValue, float64(count), name, state))
			}
		}
	})
	for _, metric := range collected {
		metrics <- metric
	}
}
