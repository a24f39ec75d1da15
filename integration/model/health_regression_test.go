package model

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func whileNoPlannerRuns(event step) step {
	return stepf(func(w *world) {
		for _, next := range []step{leader.step((*world).crash, "crashes"), event, leader.starts(), pass(2 * time.Second)} {
			next.do(w)
			w.sleep(0)
		}
	}, "while no planner runs, %s", event.text)
}

func TestHistoriesOfFaults(t *testing.T) {
	a := onNamed("a")
	restore, registerAgain := a.event((*health).restore, "is restored"), a.event((*health).registerAgain, "registers again")
	accept, repair := a.event((*health).accept, "is accepted"), healthStep((*health).repair, "a repairer acts")
	reboot := a.event(func(h *health, n *node, r *healthRecord) { h.reboot(n, r, false) }, "reboots")
	toggleCondition := editGate(func(s *spec) { s.nodeCondition = !s.nodeCondition }, "its nodeCondition comes or goes")
	for name, test := range map[string]struct {
		label, check string
		events       []step
		want         standing
	}{
		"a spare port does not hide a lost driver": {
			twoDrivers, gpusWork, []step{changeStep(a, unbinds(gpu0)), changeStep(a, runsAt(spareNIC, fullRate))}, standing{false, true, "False"},
		},
		"a slow port takes no node out of its gate": {
			twoFastPorts, twoFastPorts, []step{changeStep(a, runsAt(nic0, slowRate)), registerAgain}, standing{false, true, "Unknown"},
		},
		"a pod does not mend the second NIC to fail": {
			twoDrivers, portsUp,
			[]step{changeStep(a, runsAt(nic0, portDown)), changeStep(a, runsAt(nic1, portDown)), changeStep(a, isTaken(nic1)), changeStep(a, isMended(nic0))},
			standing{true, true, "Unknown"},
		},
		"a dead GPU that sleeps outlasts its probe and its Node": {
			twoDrivers, noFaults, []step{changeStep(a, dies(gpu1)), changeStep(a, sleeps(gpu1)), restartProbe(a, false, false), restore, registerAgain},
			standing{true, true, "Unknown"},
		},
		"an accepted Xid stays accepted": {
			twoDrivers, noFaults, []step{restartProbe(a, false, true), accept, restartProbe(a, false, false), leader.starts()}, standing{true, false, "True"},
		},
		"a label stays while one NIC is unreadable and a pod holds another": {
			twoFastPorts, twoFastPorts, []step{changeStep(a, isUnreadable(nic0)), restore, changeStep(a, isTaken(nic1))}, standing{true, true, "Unknown"},
		},
		"an acceptance does not make a good NIC of a spare that a pod holds": {
			twoFastPorts, gpusWork, []step{changeStep(a, isTaken(spareNIC)), accept, changeStep(a, runsAt(nic0, slowRate))}, standing{false, false, "True"},
		},
		"an acceptance while no planner runs keeps what is known of a NIC that a pod holds": {
			twoFastPorts, gpusWork, []step{changeStep(a, isTaken(spareNIC)), whileNoPlannerRuns(accept), changeStep(a, runsAt(nic1, portDown))},
			standing{false, false, "True"},
		},
		"an acceptance covers an Xid that came while neither probe nor planner ran": {
			twoDrivers, noFaults, []step{restartProbe(a, false, true), whileNoPlannerRuns(restartProbe(a, true, true)), accept}, standing{true, false, "True"},
		},
		"a condition goes from a node whose checks have no result": {
			twoDrivers, gpusWork, []step{changeStep(a, unbinds(gpu0)), changeStep(a, isUnreadable(gpu0)), toggleCondition}, standing{false, true, absent},
		},
		"a repairer is not given a node that has just rebooted": {
			twoDrivers, portsUp, []step{changeStep(a, isUnreadable(nic0)), changeStep(a, runsAt(nic0, portDown)), reboot}, standing{true, true, "Unknown"},
		},
		"a repairer is given a rebooted node that still fails ten minutes later": {
			twoDrivers, portsUp, []step{changeStep(a, isUnreadable(nic0)), changeStep(a, runsAt(nic0, portDown)), reboot, pass(driversLoad)},
			standing{true, true, "False"},
		},
		"a repairer is given no node for a mistyped check": {
			twoDrivers, gpusWork, []step{editGate(func(s *spec) { s.expression, s.limit = mistypedGPU, 3 }, "its check is mistyped"), repair},
			standing{true, true, "Unknown"},
		},
		"a node that a repairer has deleted keeps its slot for longer than ten minutes": {
			twoDrivers, gpusWork, []step{changeStep(onNamed("b"), dies(gpu0)), repair, changeStep(a, dies(gpu0)), pass(longestWindow)},
			standing{true, false, "True"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := healthGate(test.check)
			g.selector, g.nodeCondition = gpuLabel, true
			history := healthOf(healthLabel(test.label), g)
			for _, event := range test.events {
				history = append(history, event, settleHealth)
			}
			var got standing
			require.Empty(t, play(t, append(history, healthStep(func(h *health) { got = h.records["a"].settled }, "the end"))))
			require.Equal(t, test.want, got)
		})
	}
}
