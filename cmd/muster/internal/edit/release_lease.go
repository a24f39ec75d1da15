package edit

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/internal/kube"
)

// renewalWait is long enough for a running leader to renew its Lease several times.
const renewalWait = 3 * time.Second

// checkNoPlanner returns an error if a planner is leading. It would put everything back, and a label
// that is absent even for a moment can cost a node its driver pod.
//
// A killed planner leaves its name in the Lease, and its clock may differ from ours, so the only
// reliable sign of life is that the Lease's renewal time changes while we watch.
func (c *cluster) checkNoPlanner(ctx context.Context) error {
	renewed := map[string]*metav1.MicroTime{}
	var live *coordinationv1.Lease
	err := wait.PollUntilContextTimeout(ctx, renewalWait/15, renewalWait, true, func(context.Context) (bool, error) {
		leases, err := c.client.Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + kube.LeaseName})
		if err != nil {
			return false, err
		}
		for _, found := range leases.Items {
			if ptr.Deref(found.Spec.HolderIdentity, "") == "" {
				continue
			}
			if earlier, seen := renewed[found.Namespace]; seen && !earlier.Equal(found.Spec.RenewTime) {
				live = &found
			}
			renewed[found.Namespace] = found.Spec.RenewTime
		}
		return live != nil || len(renewed) == 0, nil
	})
	switch {
	case live != nil:
		return fmt.Errorf("a planner is running in the namespace %s and would put everything back; uninstall it or scale it to zero first, or pass --force", live.Namespace)
	case apierrors.IsForbidden(err):
		return errors.New("you may not list Leases, so cannot tell whether a planner would put everything back; if none is running, pass --force")
	case wait.Interrupted(err):
		return ctx.Err()
	default:
		return err
	}
}
