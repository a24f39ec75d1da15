package node

import (
	"slices"

	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// A check such as gpus.all(...) starts to pass when the GPU that failed it vanishes, and one on every port when a
// driver unbinds and takes the failed port with it. Neither may open the gate.

// rememberFailingHardware adds to a closure what passesThroughLoss will need.
func (g *gateEvaluation) rememberFailingHardware(closure *ownership.Closure) {
	if !g.result.hardwareFailed || !g.hardwareKnown() || g.reportMayBeStale() {
		return
	}
	closure.Devices = closure.Devices.Merge(baseline.Present(g.Machine))
	// The list changes only once all that it names have recovered, so that another link which flaps causes no write.
	if !slices.ContainsFunc(closure.Suspects, func(address string) bool { return slices.Contains(g.result.failingNICs, address) }) &&
		!slices.ContainsFunc(closure.Suspects, g.isHandedOver) && len(g.result.failingNICs)+len(closure.Suspects) > 0 {
		closure.Suspects = g.result.failingNICs
	}
}

func (e *Evaluation) isHandedOver(address string) bool {
	return slices.Contains(e.hardware.Compared.HandedOver, address)
}

// passesThroughLoss reports whether a closed node may pass its checks only because something has gone out of sight.
func (g *gateEvaluation) passesThroughLoss(closure *ownership.Closure) bool {
	if closure.Devices.IsZero() || !g.proposal.Rule.readsDevices || !g.hardwareKnown() {
		return false
	}
	if len(closure.Devices.Compare(g.Machine).Missing) > 0 {
		return true
	}
	suspectIsHidden := slices.ContainsFunc(closure.Suspects, g.isHandedOver)
	if !g.hardware.Compared.HasLoss() && !suspectIsHidden {
		return false
	}
	failsWith := func(c check, handedOver baseline.Guess) bool {
		holds, _ := c.expression.BoolAssuming(&g.input, baseline.Assumption{Lost: baseline.AtWorst, HandedOver: handedOver})
		return !holds
	}
	return slices.ContainsFunc(g.checks, func(c check) bool {
		if suspectIsHidden {
			return failsWith(c, baseline.AtWorst)
		}
		return failsWith(c, baseline.AsSeen) && failsWith(c, baseline.AtBest)
	})
}
