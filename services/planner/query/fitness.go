package query

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	nodecontroller "github.com/nodemuster/nodemuster/services/planner/controllers/node"
)

// notReady reports whether Kubernetes has found a node unfit for pods. It does not go by the not-ready taint, which the
// API server gives to every new Node, and which nothing removes in a test cluster with no controller manager.
func notReady(object *pb.Node) bool {
	return slices.ContainsFunc(object.GetConditions(), func(condition *pb.NodeCondition) bool {
		return condition.GetType() == string(corev1.NodeReady) && condition.GetStatus() != string(corev1.ConditionTrue)
	}) || slices.ContainsFunc(object.GetTaints(), func(taint *pb.Taint) bool { return taint.GetKey() == corev1.TaintNodeUnreachable })
}

// disruptionTaints mark a node that is about to be drained, removed or shut down. Karpenter and cluster-autoscaler
// do not cordon such a node. DeletionCandidateOfClusterAutoscaler is not here, because it only marks a node as idle,
// and new work saves the node.
var disruptionTaints = []string{
	corev1.TaintNodeOutOfService,
	"node.cloudprovider.kubernetes.io/shutdown",
	"ToBeDeletedByClusterAutoscaler",
	"karpenter.sh/disrupted",
	"karpenter.sh/disruption", // Before Karpenter 1.0.
	"karpenter.sh/rebooting",
	"cloud.google.com/impending-node-termination",
	"aws-node-termination-handler/spot-itn",
	"aws-node-termination-handler/scheduled-maintenance",
	"aws-node-termination-handler/asg-lifecycle-termination",
	"aws-node-termination-handler/rebalance-recommendation",
}

// disruption says why a node is about to go out of service, or returns "" if it is not.
func disruption(object *pb.Node) string {
	if object.GetDeleting() {
		return "the Node is being deleted"
	}
	for _, taint := range object.GetTaints() {
		if slices.Contains(disruptionTaints, taint.GetKey()) {
			return "it has the taint " + taint.GetKey()
		}
	}
	return ""
}

// shortfalls returns the pools that publish too few devices on a node. A pool that publishes nothing on a node whose
// hardware is unknown is not short, since it has had nothing to count.
func shortfalls(view *nodecontroller.View, rules *node.Rules, now time.Time) (short []*pb.Shortfall) {
	for _, rule := range rules.All() {
		if published, wanted := view.Node.Shortfall(rule); published < wanted && (published > 0 || view.WhyUnknown(now) == "") {
			short = append(short, &pb.Shortfall{Rule: rule.ID, Published: int32(published), Wanted: int32(wanted)})
		}
	}
	return short
}
