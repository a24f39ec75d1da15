package network

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/network"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// touchStatus tells the status writer that a network's status may have changed. The caller holds the lock.
func (c *Controller) touchStatus(key network.Key) {
	if c.listings.answered() && c.state.Networks[key] != nil {
		c.statuses.Touch(key.String())
	}
}

// verdict returns the state of a network, which is WriteFailed if the last attempt to write its attachment failed. The
// caller holds the lock.
func (c *Controller) verdict(n *network.Network) network.Verdict {
	verdict := c.state.VerdictFor(n)
	if failure := c.attempts[n.Target()].failure(); verdict.Reason == network.Pending && failure != "" {
		return network.Verdict{Reason: network.WriteFailed, Message: failure}
	}
	return verdict
}

// report renders a network's status. It returns false while the attachment is still being written, so that a new
// network needs only one status write.
func (c *Controller) report(key string) (reconcile.StatusReport[v1alpha1.DeviceNetworkStatus], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.state.Networks[parseKey(key)]
	if n == nil || n.DeletionTimestamp != nil || c.listings.attachmentsPaused {
		return reconcile.StatusReport[v1alpha1.DeviceNetworkStatus]{}, false
	}
	verdict := c.verdict(n)
	ready := reconcile.Condition{Reason: string(verdict.Reason), Message: verdict.Message}
	degraded := ready
	switch verdict.Reason {
	case network.Ready, network.DryRun:
		ready.True = true
	case network.NamespaceMissing, network.MultusMissing:
	default:
		degraded.True = true
	}
	if old, found := c.staleAttachment(n); found {
		if failure := c.attempts[old].failure(); failure != "" && !degraded.True {
			degraded = reconcile.Condition{True: true, Reason: string(network.WriteFailed), Message: failure}
		} else if !ready.True {
			ready.Message += fmt.Sprintf("; %s stays meanwhile", old)
		}
	}

	wanted := v1alpha1.DeviceNetworkStatus{Status: reconcile.NextStatus(n.Status.Status, n.Generation, ready, degraded)}
	if c.state.Owns(n) {
		wanted.Attachment, wanted.AttachmentUID = n.Target().String(), types.UID(c.state.Attachments[n.Target()].GetUid())
	}
	if n.Spec.DryRun {
		wanted.RenderedConfig = n.Config()
	}
	return reconcile.StatusReport[v1alpha1.DeviceNetworkStatus]{Policy: reconcile.PolicyRef(v1alpha1.KindDeviceNetwork, n), Live: n.Status, Wanted: wanted}, verdict.Reason != network.Pending
}

// staleAttachment returns an attachment that a network still has in a namespace that it no longer targets. If there are
// several it returns the first by namespace, so that the status is stable.
func (c *Controller) staleAttachment(n *network.Network) (old network.Key, found bool) {
	for at := range c.recorded[n.Key()] {
		if at != n.Target() && (!found || at.Namespace < old.Namespace) {
			old, found = at, true
		}
	}
	return old, found
}

// leadingCondition returns the Degraded condition if it is true, and otherwise the Ready condition.
func leadingCondition(n *network.Network) *metav1.Condition {
	if meta.IsStatusConditionTrue(n.Status.Conditions, v1alpha1.ConditionDegraded) {
		return meta.FindStatusCondition(n.Status.Conditions, v1alpha1.ConditionDegraded)
	}
	return meta.FindStatusCondition(n.Status.Conditions, v1alpha1.ConditionReady)
}
