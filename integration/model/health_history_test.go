package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

var settleHealth = healthStep((*health).settle, "all settles")

// drawHealthHistory draws the life of three machines under one label and one gate. Most of it befalls the first, since
// the faults worth finding need several things to happen to one machine.
func drawHealthHistory(t *rapid.T) []step {
	checks := []string{gpusWork, twoFastPorts, noFaults, portsUp, noneMissing, twoDrivers}
	label := healthLabel(oneOf(t, "label", twoDrivers, twoFastPorts))
	g := healthGate(oneOf(t, "check", checks...))
	g.secondCheck, g.selector = oneOf(t, "second check", append(checks, "", "")...), oneOf(t, "selector", gpuLabel, "")
	g.nodeCondition, g.manual, g.limit = oneOf(t, "nodeCondition", true, true, false), rarely(t, "manual"), oneOf(t, "maxUnavailable", 3, 0, 2)

	episode := rapid.Custom(func(t *rapid.T) []step {
		on := onNamed(oneOf(t, "node", "a", "a", "a", "a", "b", "c"))
		switch oneOf(t, "sort", "devices", "devices", "probe", "hiding", "node", "devices", "operator") {
		case "devices":
			return disturbed(t, changeStep(on, rapid.SliceOfN(deviceChange, 1, 2).Draw(t, "changes")...))
		case "hiding":
			return hiding(t, on)
		case "probe":
			return disturbed(t, probeStep(t, on))
		case "node":
			return nodeEpisode(t, on)
		default:
			return operatorEpisode(t, on, g)
		}
	})
	return append(healthOf(label, g), slices.Concat(rapid.SliceOfN(episode, 6, 14).Draw(t, "episodes")...)...)
}

func healthLabel(when string) spec {
	return spec{kind: labelRule, key: gpuLabel, expression: when, maxRemovals: 100}
}

func healthGate(check string) spec {
	return spec{kind: gate, key: firstTaint, expression: check, mode: string(v1alpha1.Continuous)}
}

func healthOf(label, g spec) []step {
	return []step{beginHealth(label), applyStep("x", g), leader.starts(), pass(2 * time.Second), settleHealth}
}

// disturbed sometimes has an event happen while no planner runs, or meet a write that goes wrong.
func disturbed(t *rapid.T, event step) []step {
	switch rapid.IntRange(0, 23).Draw(t, "setting") {
	case 9, 10, 11, 12:
		return []step{leader.ends(t), event, leader.starts(), pass(2 * time.Second), settleHealth}
	case 13:
		return []step{trapStep(t, writes), event, healthStep((*health).awaitRecovery, "all recovers"), settleHealth}
	default:
		return []step{event, settleHealth}
	}
}

// serverChange is one change to a machine's devices.
type serverChange struct {
	text string
	do   func(*server)
}

func (c serverChange) GoString() string { return c.text }

// changeStep makes several changes show in one report, so that a gain can come with a loss.
func changeStep(on stepOn, changes ...serverChange) step {
	var texts []string
	for _, change := range changes {
		texts = append(texts, change.text)
	}
	return on.event(func(_ *health, _ *node, r *healthRecord) {
		for _, change := range changes {
			change.do(r.server)
		}
	}, "reports that %s", strings.Join(texts, ", and "))
}

func onDevice(i int, what string, do func(*device)) serverChange {
	name := []string{"the first GPU", "the second GPU", "the first NIC", "the second NIC", "the spare NIC"}[i]
	return serverChange{name + " " + what, func(s *server) { do(&s.devices[i]) }}
}

func runsAt(nic, rate int) serverChange {
	return onDevice(nic, fmt.Sprintf("runs at %d Gb/s", rate), func(d *device) { d.rate = rate })
}

func unbinds(i int) serverChange {
	return onDevice(i, "loses its driver", func(d *device) { d.unbound = true })
}
func vanishes(i int) serverChange {
	return onDevice(i, "leaves the bus", func(d *device) { d.gone = true })
}
func isTaken(i int) serverChange {
	return onDevice(i, "is taken by a pod", func(d *device) { d.held = true })
}
func sleeps(i int) serverChange {
	return onDevice(i, "goes to sleep", func(d *device) { d.asleep = true })
}

func dies(i int) serverChange {
	return onDevice(i, "dies", func(d *device) { d.dead, d.asleep = true, false })
}

func isMended(i int) serverChange {
	return onDevice(i, "is mended", func(d *device) { *d = device{gone: d.gone, rate: fullRate} })
}

func isUnreadable(i int) serverChange {
	change := onDevice(i, "is the one that cannot be read", func(d *device) { d.unreadable = true })
	return serverChange{change.text, func(s *server) { allReadable.do(s); change.do(s) }}
}

var allReadable = serverChange{"every device can be read", func(s *server) {
	for i := range s.devices {
		s.devices[i].unreadable = false
	}
}}

// allMended is always a step of its own. A device that comes back as another of its model goes counts as one that has moved.
var allMended = serverChange{"every device is back and well", func(s *server) { s.devices = newServer(0).devices }}

var deviceChange = rapid.Custom(func(t *rapid.T) serverChange {
	gpu, nic, either := rapid.IntRange(gpu0, gpu1).Draw(t, "gpu"), rapid.IntRange(nic0, spareNIC).Draw(t, "nic"), rapid.IntRange(gpu0, spareNIC).Draw(t, "device")
	cloudNIC := serverChange{"the cloud attaches or detaches a NIC", func(s *server) { s.cloudNIC = !s.cloudNIC }}
	return rapid.Permutation([]serverChange{
		cloudNIC, unbinds(either), runsAt(spareNIC, fullRate), runsAt(nic, slowRate), runsAt(nic, portDown), dies(gpu), isMended(either), isUnreadable(either),
		isTaken(nic), vanishes(either), sleeps(gpu), isMended(gpu), isMended(nic), allReadable, cloudNIC,
	}).Draw(t, "change")[0]
})

// hiding has one or two devices fail, and then one go out of sight, which changes drawn one by one would seldom do.
func hiding(t *rapid.T, on stepOn) (steps []step) {
	add := func(next ...step) {
		for _, event := range next {
			steps = append(steps, disturbed(t, event)...)
		}
	}
	if gpu := rapid.IntRange(gpu0, gpu1).Draw(t, "gpu"); rapid.Bool().Draw(t, "a GPU") {
		add(changeStep(on, dies(gpu)), changeStep(on, oneOf(t, "then", sleeps, vanishes, isUnreadable)(gpu)), restartProbe(on, false, false))
	} else {
		nics, rate := rapid.Permutation([]int{nic0, nic1}).Draw(t, "nics"), oneOf(t, "rate", portDown, slowRate)
		add(changeStep(on, runsAt(nics[0], rate)), changeStep(on, runsAt(oneOf(t, "next", nics...), rate)),
			changeStep(on, oneOf(t, "then", isTaken, unbinds, vanishes, isUnreadable)(nics[1])), changeStep(on, isMended(nics[0])))
	}
	if rapid.Bool().Draw(t, "mended") {
		add(changeStep(on, allMended))
	}
	return steps
}
