package network

import (
	"log/slog"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/network"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// recordTransition records an Event when the reason in a network's status changes. Going by the stored status gives one
// Event for each change, however many writes it took.
func (c *Controller) recordTransition(old, n *network.Network) {
	was, now := leadingCondition(old), leadingCondition(n)
	if now == nil || was != nil && was.Reason == now.Reason {
		return
	}
	slog.Info("a network's state changed", "network", n.Key().String(), "reason", now.Reason, "message", now.Message)
	record := c.Events.Warning
	if reason := network.Reason(now.Reason); reason == network.Ready || reason == network.DryRun {
		record = c.Events.Normal
	}
	record(reconcile.PolicyRef(v1alpha1.KindDeviceNetwork, n), now.Reason, now.Message)
}
