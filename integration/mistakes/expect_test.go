package mistakes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func (f *fixture) nodes() []corev1.Node {
	f.t.Helper()
	list, err := f.Client.CoreV1().Nodes().List(f.t.Context(), metav1.ListOptions{})
	require.NoError(f.t, err)
	return list.Items
}

// nodesThat returns the sorted names of the nodes that satisfy a predicate.
func (f *fixture) nodesThat(holds func(*corev1.Node) bool) (names []string) {
	f.t.Helper()
	for _, node := range f.nodes() {
		if holds(&node) {
			names = append(names, node.Name)
		}
	}
	return names
}

func lackLabels(node *corev1.Node) bool { return node.Labels[gpuPresent] != "true" }

func lackPool(node *corev1.Node) bool {
	return node.Status.Capacity.Name(infiniband, "").Value() != 8 || node.Annotations[infiniband] == ""
}

func hasRecord(node *corev1.Node) bool { return node.Annotations[ownership.RecordAnnotation] != "" }

func haveTaint(effect corev1.TaintEffect) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == gateTaint && taint.Effect == effect })
	}
}

var (
	areClosed  = haveTaint(corev1.TaintEffectNoSchedule)
	areEvicted = haveTaint(corev1.TaintEffectNoExecute)
)

// nodeVersions returns each Node's resourceVersion. If those stay the same, no node was harmed even for a moment.
func (f *fixture) nodeVersions() map[string]string {
	f.t.Helper()
	versions := map[string]string{}
	for _, node := range f.nodes() {
		versions[node.Name] = node.ResourceVersion
	}
	return versions
}

func (f *fixture) catchUp() {
	f.t.Helper()
	f.CatchUp(f.planner)
}

func (f *fixture) awaitMetric(format string, args ...any) {
	f.t.Helper()
	f.AwaitMetric(f.planner, fmt.Sprintf(format, args...))
}

func heldRemovalsMetric(r rule, nodes int) string {
	return fmt.Sprintf(`nodemuster_rule_held_removals{kind=%q,rule=%q} %d`, r.kind, r.name, nodes)
}

// awaitStatus waits for a status of the rule's present generation that passes a check. A gate's has every kind's fields.
func (f *fixture) awaitStatus(r rule, check func(*assert.CollectT, v1alpha1.ReadinessRuleStatus)) v1alpha1.ReadinessRuleStatus {
	f.t.Helper()
	return testenv.AwaitPolicy(f.Policies(r.kind), r.name, func(t *assert.CollectT, live *v1alpha1.ReadinessRule) { check(t, live.Status) }).Status
}

// awaitConverged waits until the rules have nothing left to do and report nothing wrong.
func (f *fixture) awaitConverged(rules ...rule) {
	f.t.Helper()
	for _, r := range rules {
		f.awaitCounts(r, v1alpha1.NodeCounts{Selected: fleetSize, Converged: fleetSize})
		f.awaitNoHold(r)
	}
}

func (f *fixture) awaitCounts(r rule, want v1alpha1.NodeCounts) {
	f.t.Helper()
	f.awaitStatus(r, func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) { assert.Equal(t, want, status.Nodes) })
}

func (f *fixture) awaitNoHold(r rule) {
	f.t.Helper()
	f.awaitStatus(r, func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) { assert.Nil(t, status.Hold) })
	f.awaitDegraded(r, "False AsExpected")
	f.AwaitMetric(f.planner, heldRemovalsMetric(r, 0))
}

func (f *fixture) awaitDegraded(r rule, texts ...string) {
	f.t.Helper()
	f.Policies(r.kind).AwaitCondition(r.name, v1alpha1.ConditionDegraded, texts...)
}

// awaitHold waits until the status, an Event and the metric all say that a rule's removals on so many nodes are held.
func (f *fixture) awaitHold(r rule, nodes int32) v1alpha1.Hold {
	f.t.Helper()
	status := f.awaitStatus(r, func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) {
		require.NotNil(t, status.Hold)
		assert.Equal(t, nodes, status.Hold.Nodes)
		assert.Equal(t, nodes, status.Nodes.Held)
	})
	remedy := fmt.Sprintf("If they are a mistake, correct the rule or the probes. If they are meant, run `muster approve %s`", r)
	f.awaitDegraded(r, fmt.Sprintf("True MaxRemovals: Removals on %d node(s) are held: they pass maxRemovals (10%%, at least 3)", nodes), remedy)
	f.awaitWarning(r, "RemovalsHeld", remedy)
	f.AwaitMetric(f.planner, heldRemovalsMetric(r, int(nodes)))
	return *status.Hold
}

// awaitAbsentHold is awaitHold for a rule that does not exist, and so has no status.
func (f *fixture) awaitAbsentHold(r rule, nodes int) {
	f.t.Helper()
	f.AwaitMetric(f.planner, heldRemovalsMetric(r, nodes))
	f.awaitWarning(r, "RemovalsHeld", fmt.Sprintf("%s does not exist and was not seen being deleted, so its removals on %d node(s) are held. "+
		"Restore the rule, or run `muster approve %[1]s`", r, nodes))
}

// awaitCap waits until the status, an Event and the metrics all say that the gate has used its slots and holds so many nodes.
func (f *fixture) awaitCap(slots, held int) {
	f.t.Helper()
	const remedy = "If the gate is mistaken, correct it. Otherwise repair the closed nodes, or raise maxUnavailable."
	f.awaitStatus(gate, func(t *assert.CollectT, status v1alpha1.ReadinessRuleStatus) {
		assert.EqualValues(t, held, status.Nodes.Held)
		assert.Zero(t, status.Nodes.Pending)
	})
	f.awaitDegraded(gate, fmt.Sprintf("True MaxUnavailable: %d of ", held), remedy)
	f.awaitWarning(gate, "GateAtCap", remedy)
	f.awaitMetric(`nodemuster_gate_max_unavailable{rule=%q} %d`, gate.name, slots)
	f.awaitMetric(`nodemuster_gate_held_nodes{rule=%q} %d`, gate.name, held)
}

// warnings returns the messages of the Warning Events with a reason, each after the kind and name of its object.
func (f *fixture) warnings(t require.TestingT, reason string) (messages []string) {
	events, err := f.Client.CoreV1().Events("").List(f.t.Context(), metav1.ListOptions{FieldSelector: "type=Warning,reason=" + reason})
	require.NoError(t, err)
	for _, event := range events.Items {
		messages = append(messages, event.InvolvedObject.Kind+"/"+event.InvolvedObject.Name+": "+event.Message)
	}
	return messages
}

func (f *fixture) awaitWarning(r rule, reason, text string) {
	f.t.Helper()
	testenv.Eventually(f.t, func(t *assert.CollectT) {
		messages := f.warnings(t, reason)
		assert.True(t, slices.ContainsFunc(messages, func(message string) bool {
			return strings.HasPrefix(message, r.String()+": ") && strings.Contains(message, text)
		}), "want a %s about %s that says %q; have %q", reason, r, text, messages)
	})
}

// requireNothingWasHeld checks that no rule has had a hold since the test began.
func (f *fixture) requireNothingWasHeld() {
	f.t.Helper()
	f.catchUp()
	require.Empty(f.t, f.warnings(f.t, "RemovalsHeld"))
	metrics, err := f.planner.Metrics(f.t.Context())
	require.NoError(f.t, err)
	require.NotRegexp(f.t, `(?m)^nodemuster_rule_held_removals\{.*\} [1-9]`, metrics)
}

// columns returns what `kubectl get` prints about a rule under the given headings.
func (f *fixture) columns(r rule, headings ...string) (values []string) {
	f.t.Helper()
	header, row, _ := strings.Cut(f.Kubectl("get", r.String()), "\n")
	for _, heading := range headings {
		require.Contains(f.t, header, " "+heading+" ")
		value, _, _ := strings.Cut(row[strings.Index(header, " "+heading+" ")+1:], " ")
		values = append(values, value)
	}
	return values
}
