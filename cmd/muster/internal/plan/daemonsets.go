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

// findShutOut returns the DaemonSets that the new taints would keep off some nodes. It lists them with the user's
// credentials, because the planner may not read DaemonSets.
func (o *options) findShutOut(ctx context.Context, plan *pb.NodePlan, taints []newTaint) ([]shutOut, error) {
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
	return shutOutBy(taints, nodesAfterPlan(plan, listing.GetNodes()), sets.Items), nil
}

func shutOutBy(taints []newTaint, fleet map[string]*corev1.Node, sets []appsv1.DaemonSet) (found []shutOut) {
	for _, t := range taints {
		affected := t.affectedNodes(fleet)
		for _, set := range sets {
			pod := &corev1.Pod{Spec: set.Spec.Template.Spec}
			notTolerated := func(taint corev1.Taint) bool {
				return !scheduling.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &taint, false)
			}
			if !notTolerated(t.taint) {
				continue
			}
			affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
			lost := slices.DeleteFunc(slices.Clone(affected), func(name string) bool {
				node := fleet[name]
				if node == nil || pod.Spec.NodeName != "" && pod.Spec.NodeName != name || slices.ContainsFunc(node.Spec.Taints, notTolerated) {
					return true
				}
				runsThere, _ := affinity.Match(node)
				return !runsThere
			})
			if len(lost) > 0 {
				found = append(found, shutOut{set.Namespace + "/" + set.Name, t.taint.ToString(), lost, t.selector != nil})
			}
		}
	}
	return found
}

// nodesAfterPlan returns each node with the labels that it would have after the plan, and with the taints that keep pods
// off it regardless of the plan. Taints under node.kubernetes.io are left out, because each is either temporary or
// tolerated by every DaemonSet.
func nodesAfterPlan(plan *pb.NodePlan, fleet []*pb.NodeState) map[string]*corev1.Node {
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
