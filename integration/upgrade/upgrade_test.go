//go:build upgrade

package upgrade

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// These are the corrected classifications, which are all that the new release may change.
const (
	quickAssistIsNoGPU     = `quickassist: label example.com/gpu.count: "11" to "8"`
	detachedNICIsNotMissed = `azure-serviced: taint readiness.k8s.io/all-devices: "NoSchedule" to ""`
)

func TestUpgradingThePlannerFirst(t *testing.T) {
	f, moves := startFleet(t)
	f.upgradePlanner()
	assert.Equal(t, []string{detachedNICIsNotMissed}, moves())
	f.upgradeProbes()
	assert.Equal(t, []string{quickAssistIsNoGPU}, moves())
	f.requireNothingWaits()
	f.mendAll()
}

// The old planner mishandles two things that a new probe causes, and only replacing it first avoids them. It takes a
// device that is no longer counted to be missing, and it forgets a dead GPU that is asleep when its probe restarts.
func TestUpgradingTheProbesFirst(t *testing.T) {
	f, moves := startFleet(t)
	f.upgradeProbes()
	assert.Equal(t, []string{
		`dead-then-asleep: taint readiness.k8s.io/all-devices: "NoSchedule" to ""`,
		`dead-then-asleep: taint readiness.k8s.io/gpu-infiniband: "NoSchedule" to ""`,
		quickAssistIsNoGPU,
		`quickassist: taint readiness.k8s.io/all-devices: "" to "NoSchedule"`,
	}, moves())
	f.upgradePlanner()
	assert.Equal(t, []string{detachedNICIsNotMissed, `quickassist: taint readiness.k8s.io/all-devices: "NoSchedule" to ""`}, moves())
	f.requireNothingWaits()
	f.mendAll()
}

// startFleet brings each node into its state under the old release. The function that it returns lists what has changed
// on the Nodes since it was last called.
func startFleet(t *testing.T) (f *fixture, moves func() []string) {
	f = startOldRelease(t)
	for _, n := range f.nodes {
		n.do(n.cause)
	}
	for _, n := range f.nodes {
		n.awaitClosed(n.closed)
		n.do(n.then)
	}
	time.Sleep(2 * scanInterval) // A GPU that goes to sleep changes no report, so there is nothing to wait for.
	f.settle(time.Time{})
	for _, n := range f.nodes {
		n.awaitClosed(n.closed)
		var record ownership.Record
		require.NoError(t, json.Unmarshal([]byte(f.Node(n.name).Annotations[ownership.RecordAnnotation]), &record))
		require.Equal(t, 1, record.Version, "the old release must write version 1 records")
	}
	require.Subset(t, testenv.Published(f.Node("open")), map[string]string{"label example.com/cuda": "true", "allocatable example.com/infiniband": "8"})
	require.Subset(t, testenv.Published(f.Node("virtual-functions")), map[string]string{"allocatable example.com/vfs": "6"})
	require.NotContains(t, f.Node("driverless").Labels, "example.com/cuda")

	return f, f.RecordMoves()
}

func (n *node) do(s step) {
	if s != nil {
		s(n)
	}
}

// requireNothingWaits shows that the Nodes stand still because the rules agree with them, and not because a record
// cannot be read or a limit holds a change back.
func (f *fixture) requireNothingWaits() {
	for _, kind := range []v1alpha1.Kind{v1alpha1.KindLabelRule, v1alpha1.KindDevicePool, v1alpha1.KindReadinessRule} {
		testenv.Eventually(f.t, func(t *assert.CollectT) {
			rules, err := f.Policies(kind).Client.List(f.t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			for _, object := range rules.Items {
				var rule struct {
					Status v1alpha1.NodeRuleStatus `json:"status"`
				}
				require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &rule))
				counts := rule.Status.Nodes
				assert.Equal(t, counts.Selected, counts.Converged, "%s/%s has %+v", kind, object.GetName(), counts)
			}
		})
	}
}

func (f *fixture) mendAll() {
	for _, n := range f.nodes {
		n.do(n.mend)
	}
	time.Sleep(2 * scanInterval) // A node that is open and must stay so shows nothing to wait for.
	f.settle(time.Time{})
	for _, n := range f.nodes {
		n.awaitClosed(nil)
	}
}
