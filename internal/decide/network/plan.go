package network

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/overlay"
)

// Plan returns every action that would follow if the unsaved networks were applied and no network were a dry run. With
// prune, the saved networks that are not among the unsaved ones count as deleted.
func (c *Cluster) Plan(unsaved []*v1alpha1.DeviceNetwork, prune bool) *pb.NetworkPlan {
	return c.plan(overlay.Apply(c.Networks, networksOf(unsaved), (*Network).Key, prune, time.Time{}))
}

// PlanWithDryRuns is Plan, except that a dry run stays one and so changes nothing.
func (c *Cluster) PlanWithDryRuns(unsaved []*v1alpha1.DeviceNetwork, prune bool) *pb.NetworkPlan {
	given := networksOf(unsaved)
	applied := overlay.Apply(c.Networks, given, (*Network).Key, prune, time.Time{})
	for _, source := range append(slices.Collect(maps.Values(c.Networks)), given...) {
		if n := applied[source.Key()]; n != nil {
			n.Spec.DryRun = source.Spec.DryRun
		}
	}
	return c.plan(applied)
}

func (c *Cluster) plan(networks map[Key]*Network) *pb.NetworkPlan {
	next := *c
	next.Networks = networks
	next.Attachments = map[Key]*pb.Attachment{}
	maps.Copy(next.Attachments, c.Attachments)

	plan := &pb.NetworkPlan{}
	for _, n := range next.Networks {
		if blocker := next.blocker(n); blocker != nil && !n.Spec.DryRun {
			plan.Blocked = append(plan.Blocked, &pb.BlockedNetwork{Network: n.Key().String(), Reason: string(blocker.Reason), Message: blocker.Message})
		}
	}
	// Writes go first, because a move deletes the old attachment only once the new one exists.
	for _, n := range next.Networks {
		if action := next.Decide(n.Target()); action.GetAfter() != nil {
			plan.Changes = append(plan.Changes, action)
			next.Attachments[n.Target()] = action.GetAfter()
		}
	}
	for at := range next.Attachments {
		if action := next.Decide(at); action != nil {
			plan.Changes = append(plan.Changes, action)
		}
	}
	slices.SortFunc(plan.Blocked, func(a, b *pb.BlockedNetwork) int { return cmp.Compare(a.GetNetwork(), b.GetNetwork()) })
	slices.SortFunc(plan.Changes, func(a, b *pb.AttachmentAction) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return plan
}

func networksOf(unsaved []*v1alpha1.DeviceNetwork) []*Network {
	networks := make([]*Network, len(unsaved))
	for i, given := range unsaved {
		object := *given
		object.Namespace = cmp.Or(given.Namespace, metav1.NamespaceDefault)
		networks[i] = New(&object, nil)
	}
	return networks
}

// Meta implements overlay.Policy.
func (n *Network) Meta() metav1.ObjectMeta { return n.ObjectMeta }

// Enforced implements overlay.Policy.
func (n *Network) Enforced(meta metav1.ObjectMeta) *Network {
	object := &v1alpha1.DeviceNetwork{ObjectMeta: meta, Spec: n.Spec}
	object.Spec.DryRun = false
	return &Network{DeviceNetwork: object, config: n.config, invalid: n.invalid}
}
