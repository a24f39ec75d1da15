package node

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// placementWarning returns a warning if a gate could leave the planner or the executor with no node to run on, and
// otherwise "".
func placementWarning(gate *node.Rule, rules []*node.Rule, pods map[string]*corev1.Pod, nodes iter.Seq[*pb.Node]) string {
	var names, values []string
	for _, component := range components {
		if pod := pods[component]; pod != nil && shutsOut(gate, rules, pod, nodes) {
			names, values = append(names, "the "+component), append(values, component+".tolerations")
		}
	}
	if len(names) == 0 {
		return ""
	}
	taint, _ := gate.Taint()
	return fmt.Sprintf("The taint %s is not tolerated by %s, and no node is safe from such gates. "+
		"If all close, nodemuster cannot start to open them. Add the taint to the chart's %s.",
		taint.ToString(), strings.Join(names, " or "), strings.Join(values, " and "))
}

// shutsOut reports whether a pod would have nowhere to start if this gate and every enforcing gate closed all
// the nodes that they select. A gate that leaves the pod a node, such as one for GPU nodes alone, does not count.
func shutsOut(gate *node.Rule, rules []*node.Rule, pod *corev1.Pod, nodes iter.Seq[*pb.Node]) bool {
	notTolerated := func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!scheduling.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &taint, false)
	}
	if taint, isGate := gate.Taint(); !isGate || !notTolerated(taint) {
		return false
	}
	var blocking []*node.Rule
	var gateTaints []corev1.Taint
	for _, rule := range rules {
		if taint, isGate := rule.Taint(); isGate && notTolerated(taint) && (!rule.DryRun || rule.ID == gate.ID) {
			blocking, gateTaints = append(blocking, rule), append(gateTaints, taint)
		}
	}
	// Kubernetes' own taints, such as those of a node that is not ready or is cordoned, are temporary. Any other taint
	// that the pod does not tolerate, and that is not a gate's, rules the node out.
	reserves := func(taint corev1.Taint) bool {
		return notTolerated(taint) && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") && !slices.ContainsFunc(gateTaints, func(ours corev1.Taint) bool {
			return ours.MatchTaint(&taint)
		})
	}

	affinity, selectsOne := nodeaffinity.GetRequiredNodeAffinity(pod), false
	for candidate := range nodes {
		labels := candidate.GetLabels()
		fits, _ := affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: candidate.GetName(), Labels: labels}})
		if !fits || slices.ContainsFunc(kube.TaintsFromProto(candidate.GetTaints()), reserves) {
			continue
		}
		if !slices.ContainsFunc(blocking, func(rule *node.Rule) bool { return rule.Selects(labels) }) {
			return false
		}
		selectsOne = selectsOne || gate.Selects(labels)
	}
	// A gate with no selector also selects every node that joins later.
	return selectsOne || gate.SelectsEveryNode()
}
