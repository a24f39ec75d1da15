package node

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/cache"
	"github.com/nodemuster/nodemuster/services/planner/reconcile"
)

const (
	// deletionGracePeriod is how long a deleted rule's keys stay on the nodes, so that deleting a rule and then creating
	// its replacement leaves no gap.
	deletionGracePeriod = 2 * time.Second
	// rememberDeletionFor is how long a rule is known to have been deleted on purpose. If nodes still carry its keys after
	// that, it counts as absent.
	rememberDeletionFor = 24 * time.Hour
)

// delete handles the deletion of a rule, and returns the rule. Its keys stay as they are until finishDeletion has found out
// why it went.
func (w *RuleWatcher) delete(id string) *node.Rule {
	w.mu.Lock()
	defer w.mu.Unlock()
	var rule *node.Rule
	if saved := w.saved[id]; saved != nil {
		rule = saved.Rule
	} else {
		gone := w.postponed[id]
		meta := &metav1.ObjectMeta{Name: gone.object.GetName(), UID: gone.object.GetUID(), CreationTimestamp: gone.object.GetCreationTimestamp()}
		rule = node.NewRule(gone.kind, meta, v1alpha1.NodeRuleSpec{DryRun: true}, nil)
	}
	delete(w.postponed, id)
	delete(w.saved, id)
	delete(w.deleted, id)
	delete(w.warned, id)
	w.statuses.Forget(id)
	w.recentlyDeleted[id] = rule
	w.publish()
	return rule
}

// finishDeletion lets a deleted rule's keys go, once the grace period has ended and if it was deleted on purpose.
func (w *RuleWatcher) finishDeletion(ctx context.Context, rule *node.Rule) {
	graceEnds := time.Now().Add(deletionGracePeriod)
	onPurpose := w.deletedOnPurpose(ctx, rule)
	if !sleep(ctx, time.Until(graceEnds)) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.recentlyDeleted[rule.ID] != rule {
		return
	}
	delete(w.recentlyDeleted, rule.ID)
	maps.DeleteFunc(w.deleted, func(_ string, at time.Time) bool { return time.Since(at) > rememberDeletionFor })
	if onPurpose {
		w.deleted[rule.ID] = time.Now()
	}
	w.publish()
}

// deletedOnPurpose reports whether a rule was itself deleted. Deleting a CRD deletes each of its objects first, and the
// watch shows those deletions like any other, so only the CRD can tell the two apart.
//
// While the CRD is being deleted it does not return until the watch has noticed, which freezes the kind's keys.
func (w *RuleWatcher) deletedOnPurpose(ctx context.Context, rule *node.Rule) bool {
	crdWent := false
	for ctx.Err() == nil {
		crd, err := w.env.Cluster.Resource(kube.CRDs).Get(ctx, rule.Kind.Resource().GroupResource().String(), metav1.GetOptions{})
		switch {
		case apierrors.IsForbidden(err):
			slog.WarnContext(ctx, "cannot tell whether a rule went with its CRD, so it counts as absent; let the planner get its CRDs", "rule", rule.ID, "error", err)
			return false
		case err == nil && crd.GetDeletionTimestamp() == nil:
			// A CRD that is newer than the rule has been deleted and created again.
			return !crdWent && !crd.GetCreationTimestamp().After(rule.Created)
		case err == nil || apierrors.IsNotFound(err):
			if !crdWent {
				w.warnOfDeletedCRD(rule)
			}
			if crdWent = true; !w.isSynced(rule) {
				return false
			}
		}
		sleep(ctx, time.Second)
	}
	return false
}

func (w *RuleWatcher) isSynced(rule *node.Rule) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.phases[rule.Kind] == cache.Synced
}

func (w *RuleWatcher) warnOfDeletedCRD(rule *node.Rule) {
	w.env.Events.Warning(reconcile.PolicyRef(rule.Kind, new(rule.Meta())), "CRDDeleted", fmt.Sprintf(
		"%s went with its CRD, so its keys and taints are frozen. Apply the CRDs and the rule again, or uninstall and run `muster release`.", rule.ID))
}
