package cleanup

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
)

// heldFleet is twelve nodes under the policy "p", which allows two to be missing. n0 to n3 went an hour ago, so the
// policy is held.
type heldFleet struct {
	*rig

	leader *replica
	shown  v1alpha1.Hold
	// due is when the grace period of those four ends.
	due time.Time
}

func withHold(t *testing.T, test func(*testing.T, *heldFleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &heldFleet{rig: newRig(t)}
		for i := range 12 {
			f.pin(fmt.Sprint("n", i))
		}
		f.apply("p", "maxMissingNodes: 2")
		f.leader = f.start()
		f.lead(f.leader)
		f.pass(time.Minute)
		f.due = time.Now().Add(day)
		f.lose("n0", "n1", "n2", "n3")
		require.NotNil(t, f.hold())
		f.shown = *f.hold()
		test(t, f)
	})
}

// lose removes nodes, and lets an hour pass.
func (f *heldFleet) lose(names ...string) {
	for _, name := range names {
		f.removeNode(name)
	}
	f.pass(time.Hour)
}

func (f *heldFleet) hold() *v1alpha1.Hold { return f.policies["p"].Status.Hold }

func (f *heldFleet) annotate(approval string) {
	f.change(func() {
		source := f.policies["p"].DeepCopy()
		source.ResourceVersion, source.Annotations = f.next(), map[string]string{v1alpha1.ApprovedAnnotation: approval}
		f.policies["p"] = source
	}, func(c *Controller) { f.deliverPolicy(c, f.policies["p"]) })
	f.pass(time.Minute)
}

func (f *heldFleet) approve() { f.annotate(f.shown.Approval()) }

// startDeleting gives a target a deletion timestamp, as if a finalizer held it up.
func (f *heldFleet) startDeleting(name string) {
	f.change(func() {
		f.objects[name].SetDeletionTimestamp(new(metav1.Now()))
		f.objects[name].SetResourceVersion(f.next())
	}, func(c *Controller) { f.deliverObject(c, name) })
}

func TestAnApprovalReleasesWhatIsDueWhenItIsDue(t *testing.T) {
	for name, approve := range map[string]func(*heldFleet){
		"with one planner":      (*heldFleet).approve,
		"before a restart":      func(f *heldFleet) { f.approve(); f.restart(f.leader, func() {}) },
		"while no planner runs": func(f *heldFleet) { f.restart(f.leader, f.approve) },
		"before a failover":     func(f *heldFleet) { next := f.start(); f.approve(); f.leader.stop(); f.lead(next) },
	} {
		t.Run(name, func(t *testing.T) {
			withHold(t, func(t *testing.T, f *heldFleet) {
				approve(f)
				f.pass(time.Minute)
				assert.Nil(t, f.hold())
				f.pass(2 * day)
				assert.Equal(t, deletedAt{"n0": f.due, "n1": f.due, "n2": f.due, "n3": f.due}, f.deleted)
			})
		})
	}
}

func TestAnApprovalCoversNothingElse(t *testing.T) {
	for name, accident := range map[string]func(*heldFleet){
		"the outage grows before it lands": func(f *heldFleet) { f.lose("n4", "n5", "n6"); f.approve() },
		"the outage grows after it":        func(f *heldFleet) { f.approve(); f.lose("n4", "n5", "n6") },
		"the outage grows unobserved": func(f *heldFleet) {
			f.restart(f.leader, func() { f.lose("n4", "n5", "n6"); f.approve() })
		},
		"others go in place of those shown": func(f *heldFleet) {
			f.lose("n4", "n5", "n6")
			for _, name := range []string{"n0", "n1", "n2"} {
				f.addNode(name, "")
			}
			f.approve()
		},
		"the nodes return and go again": func(f *heldFleet) {
			f.approve()
			for _, name := range []string{"n0", "n1", "n2", "n3"} {
				f.addNode(name, "")
			}
			f.pass(time.Minute)
			f.lose("n0", "n1", "n2", "n3")
			f.annotate("")
			f.approve()
		},
		"the policy is edited": func(f *heldFleet) { f.approve(); f.apply("p", "{maxMissingNodes: 2, gracePeriod: 1s}") },
		"the policy is restored with its annotation": func(f *heldFleet) {
			f.removePolicy("p")
			f.apply("p", "maxMissingNodes: 2")
			f.approve()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withHold(t, func(t *testing.T, f *heldFleet) {
				accident(f)
				f.pass(3 * day)
				assert.Empty(t, f.deleted)
				require.NotNil(t, f.hold())
				assert.NotEqual(t, f.shown.ID, f.hold().ID)

				again := *f.hold()
				f.annotate(again.Approval())
				assert.Len(t, f.deleted, int(again.Nodes))
			})
		})
	}
}

func TestAnApprovalThatIsWithdrawnOrTooSmallLeavesTheHold(t *testing.T) {
	withHold(t, func(t *testing.T, f *heldFleet) {
		f.approve()
		for _, annotation := range []string{"", "yes", "zzzzzzzzzzzz-0/4", f.shown.ID + "/1"} {
			f.annotate(annotation)
			f.pass(2 * day)
			assert.Equal(t, &f.shown, f.hold(), annotation)
		}
		assert.Empty(t, f.deleted)
	})
}

func TestLaterLossesWithinTheLimitAreNotHeld(t *testing.T) {
	withHold(t, func(t *testing.T, f *heldFleet) {
		later := time.Now().Add(day)
		f.lose("n4", "n5")
		f.approve()
		f.pass(2 * day)
		assert.Equal(t, deletedAt{"n0": f.due, "n1": f.due, "n2": f.due, "n3": f.due, "n4": later, "n5": later}, f.deleted)
	})
}

func TestAnOldApprovalDoesNotShortenTheRecoveryFromALaterOutage(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		withHold(t, func(t *testing.T, f *heldFleet) {
			f.approve()
			f.lose("n4", "n5", "n6")
			f.pass(2 * day)
			if restarts {
				f.restart(f.leader, func() {})
			}
			f.addNode("n4", "")
			due := time.Now().Add(day)
			f.pass(2 * day)
			assert.Equal(t, due, f.deleted["n6"])
		})
	}
}

func TestARestartKeepsAHoldAsItIs(t *testing.T) {
	withHold(t, func(t *testing.T, f *heldFleet) {
		f.startDeleting("n4") // It can no longer be marked, so no record says when its node went.
		f.lose("n4")
		held, actions := *f.hold(), f.actions
		f.restart(f.leader, func() { f.pass(time.Hour) })
		f.pass(time.Hour)
		assert.Equal(t, &held, f.hold())
		assert.EqualValues(t, 5, held.Nodes)
		assert.Equal(t, actions, f.actions)
	})
}

func TestAPlanCountsAnApprovalOnlyForTheSpecThatGotIt(t *testing.T) {
	withHold(t, func(t *testing.T, f *heldFleet) {
		f.approve()
		f.leader.locked(func() { f.leader.pods.state = synced }) // The plan would otherwise list the pods itself.
		held := func(unsaved *v1alpha1.CleanupPolicy) string {
			var plan pb.PlanResponse
			require.NoError(t, f.leader.Preview(t.Context(), &preview.Unsaved{Others: []v1alpha1.Policy{unsaved}}, &plan))
			require.Len(t, plan.GetCleanup().GetChanges(), 4)
			return plan.GetCleanup().GetChanges()[0].GetHeld()
		}
		unsaved := f.policies["p"].DeepCopy()
		assert.Empty(t, held(unsaved))
		unsaved.Spec.DeleteIfReplaced = true
		assert.Equal(t, tooManyMissing, held(unsaved))
	})
}

func TestADryRunOffersNothingToApprove(t *testing.T) {
	withHold(t, func(t *testing.T, f *heldFleet) {
		f.apply("p", "{maxMissingNodes: 2, dryRun: true}")
		f.pass(time.Minute)
		assert.Nil(t, f.hold())
		assert.Contains(t, reportedHold(f.policies["p"]), "if they are gone for good, raise spec.maxMissingNodes to 4")
	})
}
