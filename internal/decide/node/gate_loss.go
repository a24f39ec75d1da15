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
	closure.Suspects = g.nextSuspects(closure.Suspects)
}

// maxSuspects keeps the record small. It is more than a server has physical NICs.
const maxSuspects = 64

// nextSuspects adds the NICs that fail now. It drops none until all have recovered, so that a second link which flaps
// causes one write and no more.
func (g *gateEvaluation) nextSuspects(suspects []string) []string {
	failing := g.result.failingNICs
	if !slices.ContainsFunc(suspects, func(address string) bool { return slices.Contains(failing, address) || g.isHandedOver(address) }) {
		return failing
	}
	for _, address := range failing {
		if !slices.Contains(suspects, address) && len(suspects) < maxSuspects {
			suspects = append(slices.Clip(suspects), address)
		}
	}
	return suspects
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
