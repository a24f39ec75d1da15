package network

import (
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/network"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

// These limit how often a network rewrites its attachment. Without a limit, we and another controller that wants
// different contents would overwrite each other as fast as the API server allows.
const (
	repairBurst    = 10
	repairInterval = 2 * time.Second
)

// attempt is the last action sent for an attachment. It is kept until the attachment needs no further action.
type attempt struct {
	action *pb.AttachmentAction
	write  reconcile.Expectation
	// outdated is set when the network's spec changed after the action was made. A failure of the action is then not
	// reported against the new spec.
	outdated bool
}

// failure says why the attempt failed, or is empty if it did not. The attempt may be nil.
func (a *attempt) failure() string {
	if a == nil || a.write.Failure() == nil {
		return ""
	}
	return fmt.Sprintf("cannot %s the attachment %s/%s: %s", network.Verb(a.action), a.action.GetNamespace(), a.action.GetName(), a.write.Failure().GetMessage())
}

// enqueue queues an attachment if it needs an action, and withdraws it if it does not. It also marks the statuses that
// depend on it as changed. The caller holds the lock.
func (c *Controller) enqueue(at network.Key) {
	if !c.listings.answered() {
		return
	}
	if c.state.Decide(at) != nil {
		c.Queue.Submit(c, at.String(), reconcile.Objects)
	} else if last := c.attempts[at]; last == nil || !last.write.Pending() {
		c.Queue.Withdraw(c, at.String())
		delete(c.attempts, at)
	}
	for _, n := range c.state.Requesters(at) {
		c.touchStatus(n.Key())
	}
}

// resetBackoff forgets an attachment's failures and back-off. The caller holds the lock.
func (c *Controller) resetBackoff(at network.Key) {
	if last := c.attempts[at]; last != nil {
		last.outdated = true
		last.write.ForgetFailure()
		c.Queue.Withdraw(c, at.String())
	}
}

// Take implements reconcile.Source.
func (c *Controller) Take(key string) *pb.Action {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := parseKey(key)
	last := c.attempts[at]
	action := c.state.Decide(at)
	if action == nil || last != nil && last.write.Pending() {
		return nil
	}
	if owner := parseKey(action.GetNetwork()); action.GetAfter() != nil && c.state.Networks[owner] != nil && !c.limiterFor(owner).Allow() {
		time.AfterFunc(repairInterval, func() { c.Queue.Submit(c, key, reconcile.Background) })
		return nil
	}
	if last == nil {
		last = &attempt{}
		c.attempts[at] = last
	}
	last.action, last.outdated = action, false
	last.write.Observe(action.GetBefore().GetResourceVersion())
	last.write.Sent()
	return &pb.Action{Kind: &pb.Action_Attachment{Attachment: action}}
}

func (c *Controller) limiterFor(owner network.Key) *rate.Limiter {
	if c.limiters[owner] == nil {
		c.limiters[owner] = rate.NewLimiter(rate.Every(repairInterval), repairBurst)
	}
	return c.limiters[owner]
}

// Done implements reconcile.Source.
func (c *Controller) Done(key string, result *pb.ApplyResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := parseKey(key)
	last := c.attempts[at]
	action, verb, earlier := last.action, network.Verb(last.action), last.failure()
	if last.write.Answered(result); last.outdated {
		last.write.ForgetFailure()
	}
	if failure := last.failure(); failure != "" && failure != earlier {
		slog.Warn("cannot "+verb+" an attachment", "attachment", key, "network", action.GetNetwork(), "error", result.GetMessage())
	} else if result.GetOutcome() == pb.Outcome_OUTCOME_APPLIED && result.GetResourceVersion() != action.GetBefore().GetResourceVersion() {
		slog.Info(verb+"d an attachment", "attachment", key, "network", action.GetNetwork(), "reason", action.GetReason())
	}
	c.enqueue(at)
	c.touchStatus(parseKey(action.GetNetwork()))
}
