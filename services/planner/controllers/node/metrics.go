package node

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var (
	ruleNodes = prometheus.NewDesc("nodemuster_rule_nodes",
		"Nodes that a rule selects, by state.", []string{"kind", "rule", "state"}, nil)
	ruleValid = prometheus.NewDesc("nodemuster_rule_valid",
		"1 if a rule compiles, and 0 if it does not and so is frozen.", []string{"kind", "rule"}, nil)
	heldRemovals = prometheus.NewDesc("nodemuster_rule_held_removals",
		"Nodes on which a rule's removals are held. A rule that is absent has a series only while some are.", []string{"kind", "rule"}, nil)
	closedNodes = prometheus.NewDesc("nodemuster_gate_closed_nodes",
		"Nodes that carry a gate's taint.", []string{"rule"}, nil)
	unavailableNodes = prometheus.NewDesc("nodemuster_gate_unavailable_nodes",
		"Slots of a gate's maxUnavailable that are used, those of recently deleted nodes included.", []string{"rule"}, nil)
	maxUnavailable = prometheus.NewDesc("nodemuster_gate_max_unavailable",
		"A gate's maxUnavailable, as a number of the nodes that it selects.", []string{"rule"}, nil)
	heldNodes = prometheus.NewDesc("nodemuster_gate_held_nodes",
		"Nodes that fail a gate and wait for a slot, because it is at its cap.", []string{"rule"}, nil)
	frozenNodes = prometheus.NewDesc("nodemuster_frozen_nodes",
		"Nodes that carry keys of a kind of rule that the planner cannot list, as when its CRD is deleted.", []string{"kind"}, nil)
	missingDevices = prometheus.NewDesc("nodemuster_missing_devices",
		"Devices that are in a node's baseline and have vanished or do not respond.", nil, nil)
	nodesMissingDevices = prometheus.NewDesc("nodemuster_nodes_missing_devices",
		"Nodes that are missing such a device.", nil, nil)
	currentFaults = prometheus.NewDesc("nodemuster_faults",
		"Faults that nodes have now.", []string{"code", "severity"}, nil)
	fleetNodes = prometheus.NewDesc("nodemuster_nodes",
		"Nodes, by whether their hardware is known. One with a device that cannot be read counts as unknown.", []string{"hardware"}, nil)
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
	for _, description := range []*prometheus.Desc{
		ruleNodes, ruleValid, heldRemovals, closedNodes, unavailableNodes, maxUnavailable, heldNodes, frozenNodes,
		missingDevices, nodesMissingDevices, currentFaults, fleetNodes, inventoryAge,
	} {
		descriptions <- description
	}
}

// Collect gathers the metrics before it sends any, so that a slow scrape does not hold the Controller's lock.
func (c collector) Collect(metrics chan<- prometheus.Metric) {
	var gathered gauges
	c.mu.RLock()
	c.readRules(&gathered)
	c.readNodes(&gathered)
	c.readFaults(&gathered)
	c.mu.RUnlock()
	for _, metric := range gathered {
		metrics <- metric
	}
}

type gauges []prometheus.Metric

func (g *gauges) add(description *prometheus.Desc, value int, labels ...string) {
	*g = append(*g, prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), labels...))
}

func (c collector) readRules(gathered *gauges) {
	holds := c.Budget.Holds()
	for rule, t := range c.totals {
		valid := 1
		if rule.Err != nil {
			valid = 0
		}
		gathered.add(ruleValid, valid, string(rule.Kind), rule.Name)
		gathered.add(heldRemovals, int(holds[rule.ID].Nodes), string(rule.Kind), rule.Name)
		if delete(holds, rule.ID); !t.complete {
			continue
		}
		for state := node.Converged; state <= node.Failed; state++ {
			gathered.add(ruleNodes, t.ByState[state], string(rule.Kind), rule.Name, state.String())
		}
		if rule.IsGate() {
			use, _ := c.Budget.Use(rule.ID)
			gathered.add(closedNodes, t.Closed, rule.Name)
			gathered.add(unavailableNodes, t.Disrupted+int(use.GetDeletedNodes()), rule.Name)
			gathered.add(maxUnavailable, min(rule.MaxUnavailable.Of(t.Selected), t.Selected), rule.Name)
			gathered.add(heldNodes, t.AwaitingSlot, rule.Name)
		}
	}
	for id, hold := range holds {
		absent := node.AbsentRule(id)
		gathered.add(heldRemovals, int(hold.Nodes), string(absent.Kind), absent.Name)
	}
}

func (c collector) readNodes(gathered *gauges) {
	var known, missing, nodesMissing int
	var oldest time.Duration
	now := time.Now()
	for _, n := range c.nodes {
		facts := c.factsOf(n)
		if facts.WhyUnknown(now) == "" && facts.Machine.Complete {
			known++
		}
		if facts.Machine != nil {
			oldest = max(oldest, now.Sub(facts.ReportedAt))
		}
		missing, nodesMissing = missing+n.missing, nodesMissing+min(n.missing, 1)
	}
	gathered.add(fleetNodes, known, "known")
	gathered.add(fleetNodes, len(c.nodes)-known, "unknown")
	gathered.add(missingDevices, missing)
	gathered.add(nodesMissingDevices, nodesMissing)
	*gathered = append(*gathered, prometheus.MustNewConstMetric(inventoryAge, prometheus.GaugeValue, oldest.Seconds()))
	for _, kind := range node.Kinds() {
		gathered.add(frozenNodes, c.countFrozen(kind), string(kind))
	}
}

// readFaults counts the faults. A code or a severity that this release does not know counts as "Other", so that no probe
// can make the number of series grow.
func (c collector) readFaults(gathered *gauges) {
	type series struct{ code, severity string }
	counts := map[series]int{}
	for _, entry := range fault.Table {
		counts[series{string(entry.Code), string(entry.Severity)}] = 0
	}
	for _, n := range c.nodes {
		for _, f := range n.faults {
			key := series{f.GetCode(), f.GetSeverity()}
			if !slices.ContainsFunc(fault.Table, func(entry fault.Entry) bool { return string(entry.Code) == key.code }) {
				key.code = "Other"
			}
			if !slices.Contains(fault.Severities, fault.Severity(key.severity)) {
				key.severity = "Other"
			}
			counts[key]++
		}
	}
	for key, count := range counts {
		gathered.add(currentFaults, count, key.code, key.severity)
	}
}

func (c collector) countFrozen(kind v1alpha1.Kind) (frozen int) {
	if c.rules == nil || !slices.Contains(c.rules.UnlistedKinds, kind) {
		return 0
	}
	for _, n := range c.nodes {
		for id, entry := range n.facts.Node.Record.Rules {
			if ownership.KindOf(id) == kind && len(entry.Keys) > 0 {
				frozen++
				break
			}
		}
	}
	return frozen
}
