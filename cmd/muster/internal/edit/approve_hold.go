package edit

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// statusWait is long enough for a running planner to report on an edit that was applied a moment ago.
const statusWait = 5 * time.Second

// heldPolicy has the fields of a rule or a CleanupPolicy that describe its hold.
type heldPolicy struct {
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		v1alpha1.NodeRuleStatus `json:",inline"`

		// Only a CleanupPolicy has these.
		Targets   v1alpha1.TargetCounts `json:"targets"`
		Deletions []v1alpha1.Deletion   `json:"deletions"`
	} `json:"status"`
}

func (a *approver) getPolicy(ctx context.Context) (*heldPolicy, error) {
	object, err := a.client.Resource(a.kind.Resource()).Get(ctx, a.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return v1alpha1.Decode[heldPolicy](object)
}

// awaitStatus returns the policy once its status describes its present spec.
func (a *approver) awaitStatus(ctx context.Context) (policy *heldPolicy, err error) {
	err = wait.PollUntilContextTimeout(ctx, statusWait/50, statusWait, true, func(context.Context) (done bool, err error) {
		policy, err = a.getPolicy(ctx)
		return err == nil && policy.Status.ObservedGeneration == policy.Generation, err
	})
	if policy != nil && ctx.Err() == nil && wait.Interrupted(err) {
		return nil, fmt.Errorf("the status of %s does not describe its latest edit yet, so what is held is not known; check that a planner and an executor are running, and try again", a.id())
	}
	return policy, err
}

// approveHold approves the hold that an existing policy's status reports.
func (a *approver) approveHold(ctx context.Context, shown *heldPolicy) error {
	if shown.Status.Hold == nil {
		return a.show(func(screen *output.Screen) {
			screen.Linef(output.Plain, "%s has nothing to approve. Nothing was written.", a.id())
			if message := shown.degradedMessage(); message != "" {
				screen.Linef(output.Warning, "It is Degraded for a reason that an approval does not end: %s", message)
			}
		})
	}
	draw := a.drawRemovals
	if a.kind == v1alpha1.KindCleanupPolicy {
		draw = a.drawDeletions
	}
	if err := a.confirm(ctx, func(screen *output.Screen) { draw(screen, shown) }); err != nil {
		return err
	}
	if err := retry.RetryOnConflict(conflictBackoff, func() error { return a.writeApproval(ctx, shown) }); err != nil {
		return err
	}
	return a.sayf("Approved %s for %s.", a.id(), output.Count(shown.Status.Hold.Nodes, "node"))
}

// writeApproval annotates the policy, unless it is no longer the one that was shown. The API server has no precondition
// on the generation, so that is checked here and the patch is conditional on the version that was checked.
func (a *approver) writeApproval(ctx context.Context, shown *heldPolicy) error {
	live, err := a.getPolicy(ctx)
	switch {
	case err != nil:
		return err
	case live.UID != shown.UID || live.Generation != shown.Generation:
		return fmt.Errorf("%s has changed since it was shown, so nothing was written; run the command again", a.id())
	// A CleanupPolicy's hold gets a new ID with each node that goes, and an earlier ID still covers the nodes that were shown.
	case live.Status.Hold == nil || live.Status.Hold.ID != shown.Status.Hold.ID && a.kind != v1alpha1.KindCleanupPolicy:
		return fmt.Errorf("the hold on %s has ended since it was shown, so nothing was written; run the command again", a.id())
	}
	patch, err := json.Marshal(kube.MetadataPatch{Metadata: kube.PatchedMetadata{
		UID: string(live.UID), ResourceVersion: live.ResourceVersion,
		Annotations: map[string]*string{v1alpha1.ApprovedAnnotation: new(shown.Status.Hold.Approval())},
	}})
	if err == nil {
		_, err = a.client.Resource(a.kind.Resource()).Patch(ctx, a.name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	return err
}

func (a *approver) drawRemovals(screen *output.Screen, policy *heldPolicy) {
	status := policy.Status
	screen.Linef(output.Heading, "%s is holding removals on %s.", a.id(), output.Count(status.Hold.Nodes, "node"))
	screen.Linef(output.Plain, "%s", policy.degradedMessage())
	screen.Break()
	unlisted := status.Hold.Nodes
	for _, failure := range status.Failures {
		if failure.Reason == node.ReasonMaxRemovals {
			screen.Linef(output.Bad, "  %s: %s", failure.Node, failure.Message)
			unlisted--
		}
	}
	if unlisted > 0 {
		screen.Linef(output.Faint, "  and %s that the status does not list; `muster nodes` shows them as held", output.Count(unlisted, "node"))
	}
}

func (a *approver) drawDeletions(screen *output.Screen, policy *heldPolicy) {
	status := policy.Status
	screen.Linef(output.Heading, "%s is holding the deletion of %s on %s.", a.id(), output.Count(status.Targets.Held, "target"), output.Count(status.Hold.Nodes, "missing node"))
	screen.Linef(output.Plain, "%s", policy.degradedMessage())
	screen.Break()
	for _, deletion := range status.Deletions {
		due := "at once"
		if deletion.At != nil && deletion.At.After(time.Now()) {
			due = "at " + deletion.At.UTC().Format(time.RFC3339)
		}
		screen.Linef(output.Bad, "  - delete %s (node %s) %s", deletion.Object, deletion.Node, due)
	}
	if len(status.Deletions) == v1alpha1.MaxDeletions {
		screen.Linef(output.Faint, "  The status lists only the first %d; `muster plan` lists them all.", v1alpha1.MaxDeletions)
	}
}

// degradedMessage is empty unless the policy is Degraded.
func (p *heldPolicy) degradedMessage() string {
	if degraded := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionDegraded); degraded != nil && degraded.Status == metav1.ConditionTrue {
		return degraded.Message
	}
	return ""
}
