//go:build scheduler

// The tag is set where the control plane has more than the API server: kube-controller-manager comes with kube-scheduler.

package network

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

func TestTheGarbageCollectorRecordsHowANetworkWasDeleted(t *testing.T) {
	watched, orphaned, background, foreground := newRig(t), newRig(t), newRig(t), newRig(t)
	collector, err := shared.RunProgram("kube-controller-manager",
		"--kubeconfig="+shared.Kubeconfig, "--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0")
	require.NoError(t, err)
	t.Cleanup(collector.Kill)
	remove := func(r *rig, cascade string) {
		r.Kubectl("delete", "devicenetwork", r.name, "--namespace="+install, "--cascade="+cascade)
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
	for _, r := range []*rig{watched, orphaned, background, foreground} {
		clustertest.Eventually(t, func(t *assert.CollectT) { assert.Empty(t, r.dependents()) })
	}
}
