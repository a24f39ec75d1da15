package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// wouldEvict reports whether closing the gate now would give a NoExecute taint to an open node that is in use.
func (g *gateEvaluation) wouldEvict() bool {
	return g.evicts && !g.tainted && g.state.Closed == nil && g.wasOpen()
}

// taintedWithOtherEffect reports whether the gate has closed the node with its key and another effect. The record may not
// say that the node is closed, because a restore may drop that.
func (g *gateEvaluation) taintedWithOtherEffect() bool {
	key, _ := ownership.SplitTaintID(g.taint.key.Name)
	return slices.ContainsFunc(g.before.Rules[g.proposal.Rule.ID].Keys, func(earlier ownership.Key) bool {
		earlierKey, _ := ownership.SplitTaintID(earlier.Name)
		_, present := earlier.ValueOn(g.Node.Node)
		return present && earlierKey == key
	})
}

// limitEviction lets a gate add a NoExecute taint only with a known failure and a slot. It covers the nodes that other
// taints need no slot for: those that look new, which a restored node full of pods does too, and those that are already
// closed, as when the gate's effect has just been edited.
func (g *gateEvaluation) limitEviction() {
	p := g.proposal
	if !g.evicts || g.tainted || len(p.wants) == 0 || p.Gate.WillDisrupt {
		return
	}
	inUse := g.state.Closed.WasOpen || g.state.Passed
	switch {
	case !g.result.definite && (!inUse || !g.result.failed()):
	case !g.state.Closed.WasOpen && !g.waitElapsed(false, g.failAfter):
		p.escalate(Pending, "", p.Message+"; NoExecute waits for failAfter")
	case slices.Contains(g.held, p.Rule):
		g.hold(p.Message + "; NoExecute is held by maxUnavailable")
	default:
		p.Gate.WillDisrupt = true
		g.holdSlot()
		return
	}

	p.wants = nil
	if !inUse {
		key, _ := ownership.SplitTaintID(g.taint.key.Name)
		p.Want(ownership.Key{Field: g.taint.key.Field, Name: ownership.TaintID(key, string(corev1.TaintEffectNoSchedule))}, g.taint.value)
		return
	}
	for _, earlier := range g.before.Rules[p.Rule.ID].Keys {
		if value, present := earlier.ValueOn(g.Node.Node); present {
			p.Want(earlier, value)
		}
	}
}
