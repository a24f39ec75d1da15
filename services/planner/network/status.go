package network

import (
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	decide "github.com/nodemuster/nodemuster/services/planner/decide/network"
	"github.com/nodemuster/nodemuster/services/planner/status"
	"github.com/nodemuster/nodemuster/services/policy"
)

// touch says that a network's status may have changed. The caller holds the lock.
func (c *Controller) touch(key decide.Key) {
	if c.listings.settled() && c.cluster.Networks[key] != nil {
		c.statuses.Touch(key.String())
	}
}

// verdict adds to the decision what only trying has shown. The caller holds the lock.
func (c *Controller) verdict(n *decide.Network) decide.Verdict {
	verdict := c.cluster.Judge(n)
	if last := c.attempts[n.Target()]; verdict.Reason == decide.Pending && last != nil && last.failure != "" {
		return decide.Verdict{Reason: decide.WriteFailed, Message: last.failure}
	}
	return verdict
}

// report has nothing to say while a write is under way, so a new network's first status is its last.
func (c *Controller) report(key string) (status.Report[policy.DeviceNetworkStatus], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.cluster.Networks[parseKey(key)]
	if n == nil || n.DeletionTimestamp != nil || c.listings.attachments.resting {
		return status.Report[policy.DeviceNetworkStatus]{}, false
	}
	verdict := c.verdict(n)
	ready := status.Condition{Reason: string(verdict.Reason), Message: verdict.Message}
	degraded := ready
	switch verdict.Reason {
	case decide.Ready, decide.DryRun:
		ready.True = true
	case decide.NamespaceMissing, decide.MultusMissing:
	default:
		degraded.True = true
	}
	if old, found := c.leftBehind(n); found {
		if last := c.attempts[old]; last != nil && last.failure != "" && !degraded.True {
			degraded = status.Condition{True: true, Reason: string(decide.WriteFailed), Message: last.failure}
		} else if !ready.True {
			ready.Message += fmt.Sprintf("; %s stays meanwhile", old)
		}
	}

	wanted := policy.DeviceNetworkStatus{Status: status.Next(n.Status.Status, n.Generation, ready, degraded)}
	if c.cluster.Holds(n) {
		wanted.Attachment, wanted.AttachmentUID = n.Target().String(), types.UID(c.cluster.Attachments[n.Target()].GetUid())
	}
	if n.Spec.DryRun {
		wanted.RenderedConfig = n.Config()
	}
	return status.Report[policy.DeviceNetworkStatus]{Policy: status.Ref(policy.KindDeviceNetwork, n), Live: n.Status, Wanted: wanted}, verdict.Reason != decide.Pending
}

// leftBehind returns an attachment that a network still has where it no longer wants one. Of several it is always the same.
func (c *Controller) leftBehind(n *decide.Network) (old decide.Key, found bool) {
	for at := range c.recorded[n.Key()] {
		if at != n.Target() && (!found || at.Namespace < old.Namespace) {
			old, found = at, true
		}
	}
	return old, found
}

// announce records an Event for a transition once it shows in the status, so that there is one however many writes it took.
func (c *Controller) announce(old, n *decide.Network) {
	was, now := headline(old), headline(n)
	if now == nil || was != nil && was.Reason == now.Reason {
		return
	}
	slog.Info("a network's state changed", "network", n.Key().String(), "reason", now.Reason, "message", now.Message)
	record := c.events.Warning
	if reason := decide.Reason(now.Reason); reason == decide.Ready || reason == decide.DryRun {
		record = c.events.Normal
	}
	record(status.Ref(policy.KindDeviceNetwork, n), now.Reason, now.Message)
}

// headline is Degraded where that is true, and otherwise Ready.
func headline(n *decide.Network) *metav1.Condition {
	if meta.IsStatusConditionTrue(n.Status.Conditions, policy.ConditionDegraded) {
		return meta.FindStatusCondition(n.Status.Conditions, policy.ConditionDegraded)
	}
	return meta.FindStatusCondition(n.Status.Conditions, policy.ConditionReady)
}

var networksMetric = prometheus.NewDesc("nodemuster_networks", "DeviceNetworks, by the reason that their status gives.", []string{"reason"}, nil)

// collect counts from the statuses, because only the leader knows of a failed write.
func (c *Controller) collect(metrics chan<- prometheus.Metric) {
	counts := map[string]int{string(decide.Ready): 0}
	c.mu.Lock()
	for _, n := range c.cluster.Networks {
		reason := string(decide.Pending)
		if condition := headline(n); condition != nil {
			reason = condition.Reason
		}
		counts[reason]++
	}
	c.mu.Unlock()
	for reason, count := range counts {
		metrics <- prometheus.MustNewConstMetric(networksMetric, prometheus.GaugeValue, float64(count), reason)
	}
}
