package cleanup

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
)

// afterOutage runs a test once all twelve nodes have been gone, and held, for two days. The hold lifts at three missing.
func afterOutage(t *testing.T, spec string, test func(t *testing.T, r *rig, leader *replica, nodes []string)) {
	synctest.Test(t, func(t *testing.T) {
		r, nodes := newRig(t), make([]string, 12)
		for i := range nodes {
			nodes[i] = fmt.Sprint("n", i)
		}
		r.pin(nodes...)
		r.apply("p", "")
		leader := r.start()
		r.lead(leader)
		r.pass(time.Minute)
		for _, name := range nodes {
			r.removeNode(name)
		}
		r.pass(2 * day)
		r.apply("p", spec)
		r.pass(time.Minute)
		test(t, r, leader, nodes)
	})
}

// restart replaces every replica with one that remembers nothing. Meanwhile runs while there is none.
func (r *rig) restart(leader *replica, meanwhile func()) {
	leader.stop()
	r.change(func() { r.replicas = nil }, nil)
	meanwhile()
	r.lead(r.start())
}

func TestTheLastTargetsOfAnOutageWaitFromTheLastReturn(t *testing.T) {
	for spec, wait := range map[string]time.Duration{"": day, "mode: Immediate": 10 * time.Minute} {
		for restartAfter := range 12 {
			t.Run(fmt.Sprintf("%s/restart after %d returns", spec, restartAfter), func(t *testing.T) {
				afterOutage(t, spec, func(t *testing.T, r *rig, leader *replica, nodes []string) {
					var due time.Time
					for i, name := range nodes {
						if i == restartAfter {
							r.restart(leader, func() {})
						}
						if i < 11 {
							r.addNode(name, "")
							due = time.Now().Add(wait)
						}
						r.pass(wait * 3 / 4)
					}
					assert.Equal(t, deletedAt{"n11": due}, r.deleted)
				})
			})
		}
	}
}

func TestNodesThatReturnWhileNoPlannerRunsCountFromItsStart(t *testing.T) {
	for name, status := range map[string]func(*rig){
		"with the hold in the status": func(*rig) {},
		"with the status lost":        func(r *rig) { r.policies["p"].Status = v1alpha1.CleanupPolicyStatus{} },
	} {
		t.Run(name, func(t *testing.T) {
			afterOutage(t, "", func(t *testing.T, r *rig, leader *replica, nodes []string) {
				r.restart(leader, func() {
					for _, name := range nodes[:11] {
						r.addNode(name, "")
					}
					status(r)
					r.pass(3 * day)
				})
				due := time.Now().Add(day)
				r.pass(2 * day)
				assert.Equal(t, deletedAt{"n11": due}, r.deleted)
			})
		})
	}
}

func TestAPolicyThatIsMadeAgainDuringARecoveryGoesOnWaiting(t *testing.T) {
	afterOutage(t, "mode: Immediate", func(t *testing.T, r *rig, _ *replica, nodes []string) {
		for _, name := range nodes[:10] {
			r.addNode(name, "")
		}
		r.pass(time.Minute)
		r.removePolicy("p")
		r.pass(time.Second)
		r.apply("p", "mode: Immediate")
		r.pass(time.Minute)
		r.addNode("n10", "")
		due := time.Now().Add(10 * time.Minute)
		r.pass(time.Hour)
		assert.Equal(t, deletedAt{"n11": due}, r.deleted)
	})
}

func TestAPatientPolicyProtectsThroughItsReplacementAndAnEarlyTypo(t *testing.T) {
	withFleet(t, "{gracePeriod: 2s, maxMissingNodes: 2}", func(t *testing.T, r *rig, _ *replica) {
		r.apply("patient", "gracePeriod: 720h")
		r.pass(time.Minute)
		r.removeNode("a")
		r.pass(time.Hour)
		r.removePolicy("patient")
		r.pass(time.Second)
		r.apply("patient", `{gracePeriod: 720h, nodeName: 'object.?spec.typo.orValue("")'}`)
		r.pass(time.Hour)
		r.removeNode("b")
		r.pass(day)
		assert.Empty(t, r.deleted)
	})
}

func TestChurnAfterAnOutagePostponesNothing(t *testing.T) {
	afterOutage(t, "", func(t *testing.T, r *rig, _ *replica, nodes []string) {
		for _, name := range nodes[:11] {
			r.addNode(name, "")
		}
		due := time.Now().Add(day)
		for range 30 {
			r.pass(time.Hour)
			r.removeNode("n0")
			r.pass(time.Minute)
			r.addNode("n0", "")
		}
		assert.Equal(t, deletedAt{"n11": due}, r.deleted)
	})
}

func TestOnlyRaisingTheLimitEndsAHoldAtOnce(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(*rig)
		wait time.Duration
	}{
		"the limit is raised":              {func(r *rig) { r.apply("p", "maxMissingNodes: 4") }, 0},
		"new nodes make the share smaller": {func(r *rig) { r.pin("new") }, day},
		"an edit leaves out most of the outage": {func(r *rig) {
			r.apply("p", `target: {apiVersion: example.com/v1, kind: Backend, when: object.spec.node == "n11"}`)
		}, day},
	} {
		t.Run(name, func(t *testing.T) {
			afterOutage(t, "", func(t *testing.T, r *rig, leader *replica, nodes []string) {
				for _, name := range nodes[:8] {
					r.addNode(name, "")
				}
				r.pass(time.Hour)
				test.end(r)
				due := time.Now().Add(test.wait)
				r.pass(time.Hour)
				r.restart(leader, func() {})
				r.pass(2 * day)
				assert.Equal(t, due, r.deleted["n11"])
			})
		})
	}
}

func TestADeletionFoundOverdueGivesItsNodeTimeToRegister(t *testing.T) {
	withFleet(t, "maxMissingNodes: 2", func(t *testing.T, r *rig, leader *replica) {
		r.removeNode("a")
		r.removeNode("b")
		r.pass(time.Hour)
		r.restart(leader, func() { r.pass(2 * day) })
		due := time.Now().Add(10 * time.Minute)
		r.pass(9 * time.Minute)
		assert.Contains(t, r.policies["p"].Status.Deletions[0].Held, "its node has until "+due.UTC().Format(time.RFC3339))
		r.addNode("a", "")
		r.pass(time.Hour)
		assert.Equal(t, deletedAt{"b": due}, r.deleted)
	})
}

func TestAMarkThatComesBackFromABackupIsNotBelieved(t *testing.T) {
	withFleet(t, "", func(t *testing.T, r *rig, _ *replica) {
		r.removeNode("a")
		r.pass(time.Hour)
		backup := r.objects["a"].DeepCopy()
		r.addNode("a", "")
		r.pass(3 * day)

		r.removeNode("a")
		due := time.Now().Add(day)
		r.pass(time.Minute)
		r.change(func() { backup.SetResourceVersion(r.next()); r.objects["a"] = backup }, func(c *Controller) { r.deliverObject(c, "a") })
		r.pass(2 * day)
		assert.Equal(t, deletedAt{"a": due}, r.deleted)
	})
}

func TestAReturnWhileThePolicyIsBrokenRestartsTheWait(t *testing.T) {
	withFleet(t, "", func(t *testing.T, r *rig, _ *replica) {
		r.removeNode("a")
		r.pass(time.Hour)
		r.apply("p", "nodeName: object.(")
		r.addNode("a", "")
		r.pass(3 * day)
		r.removeNode("a")
		r.apply("p", "")
		due := time.Now().Add(day)
		r.pass(2 * day)
		assert.Equal(t, deletedAt{"a": due}, r.deleted)
	})
}

func TestAPolicyThatHasBoundATargetProtectsItThroughAnyMistake(t *testing.T) {
	const patient = "gracePeriod: 720h\n"
	for name, mistake := range map[string]string{
		"it does not compile":      "nodeName: object.(",
		"its expression fails":     "nodeName: object.spec.typo",
		"it names no node":         `nodeName: '""'`,
		"it names the wrong node":  `nodeName: object.spec.node + "x"`,
		"it selects nothing":       "target: {apiVersion: example.com/v1, kind: Backend, namespaces: [typo]}",
		"it is disabled":           "mode: Disabled",
		"it is turned to dry runs": "dryRun: true",
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, "gracePeriod: 2s", func(t *testing.T, r *rig, leader *replica) {
				r.apply("patient", patient)
				r.pass(time.Minute)
				r.removeNode("a")
				r.pass(time.Hour)
				r.apply("patient", patient+mistake)
				r.pass(time.Hour)
				r.restart(leader, func() {})
				r.pass(day)
				assert.Empty(t, r.deleted)
				assert.Contains(t, r.policies["p"].Status.Deletions[0].Held, "CleanupPolicy patient")

				r.apply("patient", patient)
				r.pass(day)
				assert.Empty(t, r.deleted)
				r.apply("patient", patient+mistake)
				r.removePolicy("patient")
				r.pass(time.Minute)
				assert.Contains(t, r.deleted, "a")
			})
		})
	}
}
