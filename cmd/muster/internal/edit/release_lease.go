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
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/internal/kube"
)

// renewalWait is several of a leader's renewals.
const renewalWait = 3 * time.Second

// checkNoPlanner refuses while a planner is dispatching: it would put everything back, and a label
// that goes even for a moment can cost a node its driver pod. A killed planner leaves its name in
// the Lease and clocks differ, so the test is whether the Lease is being renewed.
func (c *cluster) checkNoPlanner(ctx context.Context) error {
	client, err := coordinationclient.NewForConfig(c.config)
	if err != nil {
		return err
	}
	renewed := map[string]*metav1.MicroTime{}
	var live *coordinationv1.Lease
	err = wait.PollUntilContextTimeout(ctx, renewalWait/15, renewalWait, true, func(context.Context) (bool, error) {
		leases, err := client.Leases(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + kube.LeaseName})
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
