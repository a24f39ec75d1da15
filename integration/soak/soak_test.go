//go:build soak

package soak

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

var duration = flag.Duration("duration", time.Minute, "how long to keep the faults coming")

const (
	fleetSize      = 500
	maxUnavailable = 10
	gracePeriod    = 10 * time.Second
	// The faults stop after at most longestRound, and then the cluster must converge before they start again.
	longestRound = 2 * time.Minute
	convergence  = time.Minute
)

const (
	presentLabel = "example.com/gpu.present"
	driverLabel  = "example.com/gpu.driver"
	poolKey      = "example.com/nics"
	gateTaint    = "example.com/unhealthy"
)

// The busy nodes lose NICs all the time, so the pool has no limit on removals. The label rule keeps the default, because
// renaming it and changing drivers must never be held.
var policies = fmt.Sprintf(`
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata: {name: nics}
spec: {select: has(device.nic), resourceName: %[1]s, annotation: %[1]s, maxRemovals: 100%%}
---
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: health}
spec:
  nodeSelector: {matchLabels: {%s: "true"}}
  checks: [{name: responding, expression: "gpus.all(g, g.responding)"}]
  taint: {key: %s, effect: NoSchedule}
  maxUnavailable: %d
---
apiVersion: nodemuster.io/v1alpha1
kind: CleanupPolicy
metadata: {name: pinned}
spec:
  target: {apiVersion: v1, kind: ConfigMap, namespaces: [default]}
  nodeName: object.metadata.name
  gracePeriod: %s
`, poolKey, presentLabel, gateTaint, maxUnavailable, gracePeriod)

func labelRule(generation int) string {
	return fmt.Sprintf(`
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: gpus-%d}
spec:
  when: size(gpus) > 0
  labels: [{key: %s, value: "true"}, {key: %s, valueExpression: "gpus[0].driver"}]
`, generation, presentLabel, driverLabel)
}

func TestSoak(t *testing.T) {
	c := testenv.Start(t)
	services := startServices(t, c)
	fleet := newFleet(t, c, services)
	checker := startChecker(t, c, fleet)
	c.Apply(labelRule(0) + "---" + policies)
	// The first rollout is no recovery, so it gets longer.
	t.Logf("%d nodes converged in %s", fleetSize, awaitConvergence(t, checker, 3*convergence))

	faults, slowest := 0, time.Duration(0)
	for end := time.Now().Add(*duration); time.Now().Before(end) && !t.Failed(); {
		faults += injectFaults(t, services, fleet, min(longestRound, time.Until(end)))
		took := awaitConvergence(t, checker, convergence)
		slowest = max(slowest, took)
		t.Logf("converged %s after the last fault", took)
	}
	t.Logf("%d faults, %d changes, %d racing taint writes; slowest convergence %s; %s",
		faults, fleet.changes, fleet.races, slowest, checker.summary())
	require.Positive(t, fleet.races, "the taint writer never got a write in")
}

// injectFaults keeps changing the fleet while it injects each kind of fault at least once. It returns how many it injected.
func injectFaults(t *testing.T, services *services, fleet *fleet, length time.Duration) (injected int) {
	ctx, stop := context.WithCancel(t.Context())
	var churning sync.WaitGroup
	defer churning.Wait()
	defer stop()
	churning.Go(func() { every(ctx, 200*time.Millisecond, fleet.change) })
	churning.Go(func() { every(ctx, 100*time.Millisecond, fleet.raceTaint) })

	faults, end := services.faults(), time.Now().Add(length)
	rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for ; (injected < len(faults) || time.Now().Before(end)) && !t.Failed(); injected++ {
		time.Sleep(time.Second + rand.N(5*time.Second))
		next := faults[injected%len(faults)]
		t.Logf("%s %s", time.Now().Format(time.TimeOnly), next.name)
		require.NoError(t, next.inject(t.Context()), next.name)
	}
	return injected
}

func every(ctx context.Context, interval time.Duration, do func()) {
	for ctx.Err() == nil {
		do()
		time.Sleep(interval)
	}
}

func awaitConvergence(t *testing.T, checker *checker, limit time.Duration) time.Duration {
	began := time.Now()
	for err := checker.converged(); err != nil; err = checker.converged() {
		require.Less(t, time.Since(began), limit, "not converged: %v", err)
		time.Sleep(250 * time.Millisecond)
	}
	return time.Since(began).Round(100 * time.Millisecond)
}
