package cleanup

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const day = 24 * time.Hour

type deletedAt = map[string]time.Time

// withFleet runs a test on four bound targets, under a leader and the policy "p".
func withFleet(t *testing.T, spec string, test func(*testing.T, *rig, *replica)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.pin("a", "b", "c", "d")
		r.apply("p", spec)
		leader := r.start()
		r.lead(leader)
		r.pass(time.Minute)
		test(t, r, leader)
	})
}

func TestWakesAtTheDeadlineAndIsSilentUntilThen(t *testing.T) {
	withFleet(t, "", func(t *testing.T, r *rig, _ *replica) {
		deadline := time.Now().Add(day)
		r.removeNode("a")
		r.pass(time.Minute)
		status, before := r.policies["p"].Status, r.actions
		assert.Equal(t, v1alpha1.TargetCounts{Bound: 3, Stale: 1}, status.Targets)
		assert.WithinDuration(t, deadline, status.NextDeadline.Time, 0)

		r.pass(time.Until(deadline) - time.Second)
		assert.Equal(t, before, r.actions)
		r.pass(2 * time.Second)
		assert.Equal(t, deletedAt{"a": deadline}, r.deleted)
	})
}

func TestANewLeaderKeepsTheWait(t *testing.T) {
	for name, followsFromTheStart := range map[string]bool{"after a restart": false, "after a failover": true} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, "", func(t *testing.T, r *rig, leader *replica) {
				var next *replica
				if followsFromTheStart {
					next = r.start()
				}
				deadline := time.Now().Add(day)
				r.removeNode("a")
				r.pass(time.Hour)
				leader.stop()
				before := r.actions
				if next == nil {
					next = r.start()
				}
				r.lead(next)
				r.pass(time.Hour)
				assert.Equal(t, before, r.actions, "taking over writes nothing")
				r.pass(day)
				assert.Equal(t, deletedAt{"a": deadline}, r.deleted)
			})
		})
	}
}

func TestARemovalWhileDownGetsTheWholeWait(t *testing.T) {
	withFleet(t, "", func(t *testing.T, r *rig, leader *replica) {
		leader.stop()
		r.removeNode("a")
		r.pass(3 * day)
		deadline := time.Now().Add(day)
		r.lead(r.start())
		r.pass(2 * day)
		assert.Equal(t, deletedAt{"a": deadline}, r.deleted)
	})
}

func TestAReturnDuringADryRunRestartsTheWait(t *testing.T) {
	withFleet(t, "", func(t *testing.T, r *rig, _ *replica) {
		r.removeNode("a")
		r.pass(time.Hour)
		r.apply("p", "dryRun: true")
		r.addNode("a", "")
		r.pass(3 * day)
		assert.Equal(t, ownership.StateStale, r.objects["a"].GetLabels()[ownership.StateLabel], "a dry run leaves the mark")

		deadline := time.Now().Add(day)
		r.removeNode("a")
		r.pass(time.Hour)
		r.apply("p", "")
		r.pass(2 * day)
		assert.Equal(t, deletedAt{"a": deadline}, r.deleted)
	})
}

func TestADryRunListsWhatEnforcingThenDoes(t *testing.T) {
	withFleet(t, "dryRun: true", func(t *testing.T, r *rig, _ *replica) {
		deadline := time.Now().Add(day)
		r.removeNode("a")
		r.pass(2 * day)
		listed := r.policies["p"].Status.Deletions
		require.Len(t, listed, 1)
		assert.Equal(t, "Backend a", listed[0].Object)
		assert.WithinDuration(t, deadline, listed[0].At.Time, 0)
		assert.Equal(t, backend("a", "a"), r.objects["a"])

		r.apply("p", "")
		r.pass(0)
		assert.Equal(t, deletedAt{"a": time.Now()}, r.deleted)
	})
}

func TestNodesThatVanishOneByOneCountTogether(t *testing.T) {
	withFleet(t, "gracePeriod: 1s", func(t *testing.T, r *rig, leader *replica) {
		for _, name := range []string{"a", "b", "c"} {
			r.removeNode(name)
			r.pass(4 * time.Second)
		}
		r.pass(day)
		status := r.policies["p"].Status
		assert.Empty(t, r.deleted)
		assert.Equal(t, v1alpha1.TargetCounts{Bound: 1, Stale: 3, Held: 3}, status.Targets)
		assert.Contains(t, meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionDegraded).Message, "raise spec.maxMissingNodes to 3")
		require.NoError(t, testutil.GatherAndCompare(leader.registry, strings.NewReader(`
			# HELP nodemuster_cleanup_targets A CleanupPolicy's targets, by state. The held ones are counted as stale too.
			# TYPE nodemuster_cleanup_targets gauge
			nodemuster_cleanup_targets{policy="p",state="blocked"} 0
			nodemuster_cleanup_targets{policy="p",state="bound"} 1
			nodemuster_cleanup_targets{policy="p",state="failed"} 0
			nodemuster_cleanup_targets{policy="p",state="held"} 3
			nodemuster_cleanup_targets{policy="p",state="stale"} 3
			nodemuster_cleanup_targets{policy="p",state="unbound"} 0
			`)))

		// A node that comes back while held loses nothing, and the second one ends the hold.
		r.addNode("a", "")
		r.pass(time.Hour)
		assert.Empty(t, r.deleted)
		r.addNode("b", "")
		quiet := time.Now().Add(5 * time.Second)
		r.pass(time.Minute)
		assert.Equal(t, deletedAt{"c": quiet}, r.deleted)
	})
}

func TestAHoldThatEndsWhileNodesAreVanishingStillWakes(t *testing.T) {
	withFleet(t, "{gracePeriod: 1s, maxMissingNodes: 0}", func(t *testing.T, r *rig, _ *replica) {
		r.removeNode("a")
		r.pass(10 * time.Second)
		r.removeNode("b")
		quiet := time.Now().Add(5 * time.Second)
		r.apply("p", "{gracePeriod: 1s, maxMissingNodes: 2}")
		r.pass(time.Minute)
		assert.Equal(t, deletedAt{"a": quiet, "b": quiet}, r.deleted)
	})
}

func TestTheMorePatientOfTwoPoliciesWins(t *testing.T) {
	withFleet(t, "mode: Immediate", func(t *testing.T, r *rig, _ *replica) {
		r.apply("patient", "gracePeriod: 2h")
		r.apply("preview", "dryRun: true")
		r.pass(time.Minute)
		deadline := time.Now().Add(2 * time.Hour)
		r.removeNode("a")
		r.pass(time.Hour)
		assert.Equal(t, "CleanupPolicy patient keeps it longer", r.policies["p"].Status.Deletions[0].Held)
		r.pass(2 * time.Hour)
		assert.Equal(t, deletedAt{"a": deadline}, r.deleted)

		r.removeNode("b")
		r.pass(time.Hour)
		r.removePolicy("patient")
		r.pass(protectsAfterDeletion + time.Second)
		assert.Contains(t, r.deleted, "b")
	})
}

func TestADeletedPolicyTakesBackItsMarksAndItsSeries(t *testing.T) {
	withFleet(t, "", func(t *testing.T, r *rig, leader *replica) {
		r.removeNode("a")
		r.pass(time.Hour)
		r.removePolicy("p")
		r.pass(3 * day)
		assert.Empty(t, r.objects["a"].GetLabels())
		assert.Zero(t, testutil.CollectAndCount(leader.registry))
		assert.Zero(t, leader.Queue.Len())

		deadline := time.Now().Add(day)
		r.apply("p", "")
		r.pass(2 * day)
		assert.Equal(t, deletedAt{"a": deadline}, r.deleted)
	})
}

func TestAnEditThatBreaksThePolicyStopsItsDeletions(t *testing.T) {
	withFleet(t, "", func(t *testing.T, r *rig, _ *replica) {
		r.removeNode("a")
		r.pass(time.Hour)
		r.apply("p", "nodeName: object.(")
		r.pass(3 * day)
		assert.Empty(t, r.deleted)
		assert.Equal(t, "Invalid", meta.FindStatusCondition(r.policies["p"].Status.Conditions, v1alpha1.ConditionReady).Reason)
		r.removePolicy("p")
	})
}

func TestAFollowerKeepsNothingOfWhatHasGone(t *testing.T) {
	withFleet(t, "mode: Immediate", func(t *testing.T, r *rig, _ *replica) {
		follower := r.start()
		for _, name := range []string{"a", "b", "c", "d"} {
			r.removeNode(name)
			r.pass(time.Second)
		}
		r.pass(goneFor)
		assert.Len(t, r.deleted, 4)
		kept := follower.trackers["p"]
		assert.Zero(t, len(kept.byUID)+len(kept.byKey)+len(kept.byNode)+len(kept.attention)+len(kept.tasks))
		assert.Equal(t, 1, follower.Queue.Len(), "only the status waits")
	})
}
