package node

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/expr"
)

// Every decision that counts is quick, because it defers a rule whose expressions need more than their allowance. One
// goroutine for each tier then runs those expressions, with no lock held, and leaves the results with the node for its
// next decision. Gates therefore never wait for label rules or pools, and nothing waits for a dry run.

// slowTier has the nodes on which one tier's rules were deferred.
type slowTier struct {
	queue workqueue.TypedInterface[*nodeState]
	// waiting has those whose last decision deferred them. The Controller's lock guards it.
	waiting sets.Set[*nodeState]
}

// quickPaces is shared by all the nodes that have no slow results.
var quickPaces = new(node.QuickPaces())

// backlog is how many nodes must be waiting for a decision, and for a tier, before that tier is taken to be slow on all.
const backlog = 16

// pacesOf returns the paces for a decision on a node. In a burst of decisions, a tier that is slow on many nodes gets no
// allowance, because to use it up in vain on every node would hold up a gate. The caller holds the lock.
func (c *Controller) pacesOf(n *nodeState, inBurst bool) *node.Paces {
	paces := n.paces
	if paces == nil {
		paces = quickPaces
	}
	for _, tier := range [...]node.Tier{node.Publishers, node.DryRuns} {
		if inBurst && len(c.slow[tier].waiting) > backlog {
			paces = new(*paces)
			paces[tier].Allowance = 0
		}
	}
	return paces
}

// noteDeferred queues a node for each tier that its decision deferred, and drops its slow results once they are of no
// use. The caller holds the lock.
func (c *Controller) noteDeferred(n *nodeState, decision *node.Decision) {
	for tier, deferred := range decision.Deferred {
		if slow := &c.slow[tier]; deferred {
			slow.waiting.Insert(n)
			slow.queue.Add(n)
		} else {
			slow.waiting.Delete(n)
		}
	}
	if none := [node.TierCount]bool{}; decision.Recalled == none && decision.Deferred == none {
		n.paces = nil
	}
	c.finishCount()
}

func (c *Controller) runSlowTier(ctx context.Context, tier node.Tier) {
	slow := &c.slow[tier]
	context.AfterFunc(ctx, slow.queue.ShutDown)
	for {
		n, stopped := slow.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		if c.evaluateSlowly(ctx, n, tier) {
			c.replan(n)
		}
		c.mu.Lock()
		if c.nodes[n.name] != n {
			slow.waiting.Delete(n)
			c.finishCount()
		}
		c.mu.Unlock()
		slow.queue.Done(n)
	}
}

// evaluateSlowly makes a decision only for the results of one tier's expressions. It stops early if the rules change. It
// returns false if the node was no longer waiting.
func (c *Controller) evaluateSlowly(ctx context.Context, n *nodeState, tier node.Tier) bool {
	c.mu.RLock()
	facts, rules, paces, waiting := c.factsOf(n), c.rules, *c.pacesOf(n, false), c.slow[tier].waiting.Has(n) && c.nodes[n.name] == n
	c.mu.RUnlock()
	if !waiting {
		return false
	}
	run := func(evaluate func()) { evaluate() }
	if tier == node.DryRuns {
		run = c.InTurn(ctx)
	}
	learned := &expr.Results{}
	paces[tier] = expr.Pace{Known: paces[tier].Known, Learned: learned, Slow: func(evaluate func()) {
		if ctx.Err() == nil && c.Rules() == rules {
			run(evaluate)
		}
	}}
	facts.Paces = &paces
	node.Admit(facts, rules, time.Now(), c.presentLimits(n.name))

	n.deciding.Lock() // A decision that began without the results would drop them.
	defer n.deciding.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	n.paces = new(*c.pacesOf(n, false))
	n.paces[tier].Known = learned
	return true
}

// InTurn returns an expr.Pace's Slow for work that enforces nothing: dry runs, queries and plans. They take turns, one
// expression at a time, so that together they keep one core busy at most. It runs nothing once ctx has ended.
func (c *Controller) InTurn(ctx context.Context) func(evaluate func()) {
	return func(evaluate func()) {
		select {
		case c.turn <- struct{}{}:
			defer func() { <-c.turn }()
			if ctx.Err() == nil {
				evaluate()
			}
		case <-ctx.Done():
		}
	}
}
