package plan

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const daemonSetTimeout = 15 * time.Second

// shutOut is a DaemonSet that a new taint would keep off nodes where it could otherwise run.
type shutOut struct {
	// DaemonSet is namespace/name.
	DaemonSet string   `json:"daemonSet"`
	Taint     string   `json:"taint"`
	Nodes     []string `json:"nodes"`
	// Later is set when the nodes pass the gate today.
	Later bool `json:"later,omitempty"`
}

// findShutOut reads DaemonSets as the caller, since the planner has no right to.
func (o *options) findShutOut(ctx context.Context, plan *pb.NodePlan, barriers []barrier) ([]shutOut, error) {
	config, err := o.planner.Config()
	if err != nil {
		return nil, err
	}
	config.Timeout = daemonSetTimeout
	apps, err := appsclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	sets, err := apps.DaemonSets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil || len(sets.Items) == 0 {
		return nil, err
	}
	listing, err := o.planner.List(ctx, &pb.ListNodesRequest{View: pb.View_VIEW_BASIC})
	if err != nil {
		return nil, err
	}
	return shutOutBy(barriers, afterPlan(plan, listing.GetNodes()), sets.Items), nil
}

func shutOutBy(barriers []barrier, fleet map[string]*corev1.Node, sets []appsv1.DaemonSet) (found []shutOut) {
	for _, b := range barriers {
		reached := b.reaches(fleet)
		for _, set := range sets {
			pod := &corev1.Pod{Spec: set.Spec.Template.Spec}
			repels := func(taint corev1.Taint) bool {
				return !scheduling.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &taint, false)
			}
			if !repels(b.taint) {
				continue
			}
			affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
			lost := slices.DeleteFunc(slices.Clone(reached), func(name string) bool {
				node := fleet[name]
				if node == nil || pod.Spec.NodeName != "" && pod.Spec.NodeName != name || slices.ContainsFunc(node.Spec.Taints, repels) {
					return true
				}
				runsThere, _ := affinity.Match(node)
				return !runsThere
			})
			if len(lost) > 0 {
				found = append(found, shutOut{set.Namespace + "/" + set.Name, b.taint.ToString(), lost, b.later != nil})
			}
		}
	}
	return found
}

// afterPlan returns each node with the labels that it would have, and those of its taints that would
// keep pods off it anyway. Kubernetes's own are left out: they pass, or every DaemonSet tolerates them.
func afterPlan(plan *pb.NodePlan, fleet []*pb.NodeState) map[string]*corev1.Node {
	nodes := map[string]*corev1.Node{}
	for _, state := range fleet {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: state.GetName(), Labels: map[string]string{}}}
		maps.Copy(node.Labels, state.GetKubernetes().GetLabels())
		node.Spec.Taints = slices.DeleteFunc(kube.TaintsFromProto(state.GetKubernetes().GetTaints()), func(taint corev1.Taint) bool {
			return taint.Effect == corev1.TaintEffectPreferNoSchedule || strings.HasPrefix(taint.Key, "node.kubernetes.io/")
		})
		nodes[node.Name] = node
	}
	for _, group := range plan.GetChanges() {
		for _, name := range group.GetNodes() {
			switch change, node := group.GetChange(), nodes[name]; {
			case node == nil:
			case change.GetField() == pb.Field_FIELD_TAINT:
				node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
					return ownership.TaintID(taint.Key, string(taint.Effect)) == change.GetKey()
				})
			case change.GetField() != pb.Field_FIELD_LABEL:
			case change.To == nil:
				delete(node.Labels, change.GetKey())
			default:
				node.Labels[change.GetKey()] = change.GetTo()
			}
		}
	}
	return nodes
}
