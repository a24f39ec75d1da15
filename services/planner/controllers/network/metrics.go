package network

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodemuster/nodemuster/internal/decide/network"
)

var networksMetric = prometheus.NewDesc("nodemuster_networks", "DeviceNetworks, by the reason that their status gives.", []string{"reason"}, nil)

// collect counts networks by their stored statuses. That gives the same numbers on every replica, although only the
// leader knows of a failed write.
func (c *Controller) collect(metrics chan<- prometheus.Metric) {
	counts := map[string]int{string(network.Ready): 0}
	c.mu.Lock()
	for _, n := range c.state.Networks {
		reason := string(network.Pending)
		if condition := leadingCondition(n); condition != nil {
			reason = condition.Reason
		}
		counts[reason]++
	}
	c.mu.Unlock()
	for reason, count := range counts {
		metrics <- prometheus.MustNewConstMetric(networksMetric, prometheus.GaugeValue, float64(count), reason)
	}
}
