package network

import (
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/network"
	"github.com/nodemuster/nodemuster/services/planner/dispatch"
)

// Another controller that wants an attachment its own way would otherwise be answered as fast as it writes.
const (
	repairBurst    = 10
	repairInterval = 2 * time.Second
)

// attempt is the last action sent for an attachment. It is kept until there is nothing left to do there.
type attempt struct {
	action   *pb.AttachmentAction
	inFlight bool
	// awaitingWatch keeps the action from being decided again on a view that does not show it yet.
	awaitingWatch bool
	// outdated is set when the network's spec changed after the action was made.
	outdated bool
	failure  string
}

// review queues an attachment if it needs an action, and the statuses that depend on it. The caller holds the lock.
func (c *Controller) review(at decide.Key) {
	if !c.listings.settled() {
		return
	}
	if c.cluster.Decide(at) != nil {
		c.queue.Submit(c, at.String(), dispatch.Objects)
	} else if last := c.attempts[at]; last == nil || !last.inFlight && !last.awaitingWatch {
		c.queue.Withdraw(c, at.String())
		delete(c.attempts, at)
	}
	for _, n := range c.cluster.Claimants(at) {
		c.touch(n.Key())
	}
}

// startOver forgets an attachment's failures and back-off. The caller holds the lock.
func (c *Controller) startOver(at decide.Key) {
	if last := c.attempts[at]; last != nil {
		last.failure, last.outdated = "", true
		c.queue.Withdraw(c, at.String())
	}
}

// Take implements dispatch.Source.
func (c *Controller) Take(key string) *pb.Action {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := parseKey(key)
	last := c.attempts[at]
	action := c.cluster.Decide(at)
	if action == nil || last != nil && last.awaitingWatch {
		return nil
	}
	if network := parseKey(action.GetNetwork()); action.GetAfter() != nil && c.cluster.Networks[network] != nil && !c.pace(network).Allow() {
		time.AfterFunc(repairInterval, func() { c.queue.Submit(c, key, dispatch.Background) })
		return nil
	}
	next := &attempt{action: action, inFlight: true, awaitingWatch: true}
	if last != nil {
		next.failure = last.failure
	}
	c.attempts[at] = next
	return &pb.Action{Kind: &pb.Action_Attachment{Attachment: action}}
}

func (c *Controller) pace(network decide.Key) *rate.Limiter {
	if c.paces[network] == nil {
		c.paces[network] = rate.NewLimiter(rate.Every(repairInterval), repairBurst)
	}
	return c.paces[network]
}

// Done implements dispatch.Source.
func (c *Controller) Done(key string, result *pb.ApplyResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := parseKey(key)
	last := c.attempts[at]
	action, verb := last.action, decide.Verb(last.action)
	var failure string
	switch outcome := result.GetOutcome(); {
	case outcome == pb.Outcome_OUTCOME_APPLIED && verb == "update" && result.GetResourceVersion() == action.GetBefore().GetResourceVersion():
		// The patch changed nothing, so the watch has nothing to show for it.
		last.awaitingWatch = false
	case outcome == pb.Outcome_OUTCOME_APPLIED:
		slog.Info(verb+"d an attachment", "attachment", key, "network", action.GetNetwork(), "reason", action.GetReason())
	case outcome == pb.Outcome_OUTCOME_STALE:
		last.awaitingWatch = false
	case dispatch.Failed(result):
		last.awaitingWatch = false
		if !last.outdated {
			failure = "cannot " + verb + " the attachment " + key + ": " + result.GetMessage()
		}
		if failure != last.failure {
			slog.Warn("cannot "+verb+" an attachment", "attachment", key, "network", action.GetNetwork(), "error", result.GetMessage())
		}
	}
	last.inFlight, last.failure = false, failure
	c.review(at)
	c.touch(parseKey(action.GetNetwork()))
}
