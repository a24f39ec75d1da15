//go:build scheduler

// The tag is set where the control plane has more than the API server: kube-controller-manager comes with kube-scheduler.

package network

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

func TestTheGarbageCollectorRecordsHowANetworkWasDeleted(t *testing.T) {
	watched, orphaned, background, foreground := newFixture(t), newFixture(t), newFixture(t), newFixture(t)
	watched.Run("kube-controller-manager",
		"--kubeconfig="+shared.Kubeconfig, "--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0")
	remove := func(f *fixture, cascade string) {
		f.Kubectl("delete", "devicenetwork", f.name, "--namespace="+install, "--cascade="+cascade)
	}
	watchedWas, orphanedWas := watched.placeElsewhere(), orphaned.placeElsewhere()
	background.placeElsewhere()
	foreground.placeElsewhere()

	remove(watched, "orphan")
	watched.awaitKept(watchedWas)
	watched.withPlannerDown(func() {
		remove(orphaned, "orphan")
		remove(background, "background")
		remove(foreground, "foreground")
	})

	background.awaitNoAttachment(background.name)
	foreground.awaitNoAttachment(foreground.name)
	orphaned.awaitKept(orphanedWas)
	watched.awaitKept(watchedWas)
	for _, f := range []*fixture{watched, orphaned, background, foreground} {
		testenv.Eventually(t, func(t *assert.CollectT) { assert.Empty(t, f.dependents()) })
	}
}
