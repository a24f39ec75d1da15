package node

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/nodemuster/nodemuster/internal/decide/node"
)

var (
	ruleNodes = prometheus.NewDesc("nodemuster_rule_nodes",
		"Nodes that a rule selects, by state.", []string{"kind", "rule", "state"}, nil)
	ruleValid = prometheus.NewDesc("nodemuster_rule_valid",
		"1 if a rule compiles, and 0 if it does not and so is frozen.", []string{"kind", "rule"}, nil)
	fleetNodes = prometheus.NewDesc("nodemuster_nodes",
		"Nodes, by whether their hardware is known.", []string{"hardware"}, nil)
	inventoryAge = prometheus.NewDesc("nodemuster_oldest_inventory_age_seconds",
		"Time since the quietest probe that has reported was last heard from.", nil, nil)
)

func (c *Controller) registerMetrics() {
	c.latency = promauto.With(c.env.Metrics).NewHistogram(prometheus.HistogramOpts{
		Name:    "nodemuster_event_to_applied_seconds",
		Help:    "Time from an event that calls for a change to a node until the change is applied.",
		Buckets: prometheus.ExponentialBuckets(0.005, 2.5, 12),
	})
	if c.env.Metrics != nil {
		c.env.Metrics.MustRegister(collector{c})
	}
}

// collector reads the totals at each scrape, so that the series of a deleted rule disappear with it.
type collector struct{ *Controller }

func (collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{ruleNodes, ruleValid, fleetNodes, inventoryAge} {
		descriptions <- description
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	for _, metric := range c.read() {
		metrics <- metric
	}
}

func (c collector) read() (metrics []prometheus.Metric) {
	gauge := func(description *prometheus.Desc, value float64, labels ...string) {
		metrics = append(metrics, prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...))
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for rule, t := range c.totals {
		for state := node.Converged; t.complete && state <= node.Failed; state++ {
			gauge(ruleNodes, float64(t.ByState[state]), string(rule.Kind), rule.Name, state.String())
		}
		valid := 1.0
		if rule.Err != nil {
			valid = 0
		}
		gauge(ruleValid, valid, string(rule.Kind), rule.Name)
	}
	var known, unknown float64
	var oldest time.Duration
	now := time.Now()
	for _, n := range c.nodes {
		facts := c.factsOf(n)
		if facts.WhyUnknown(now) == "" {
			known++
		} else {
			unknown++
		}
		if facts.Machine != nil {
			oldest = max(oldest, now.Sub(facts.ReportedAt))
		}
	}
	gauge(fleetNodes, known, "known")
	gauge(fleetNodes, unknown, "unknown")
	gauge(inventoryAge, oldest.Seconds())
	return metrics
}
