package cleanup_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func goneSince(node int, since time.Time, grace time.Duration) cleanup.Decision {
	binding := &ownership.Binding{Node: strconv.Itoa(node), Stale: ownership.StaleMark{Since: since}}
	return cleanup.Decision{State: cleanup.Stale, Binding: binding, Deadline: since.Add(grace), Missing: true}
}

func TestMaxMissingNodes(t *testing.T) {
	for name, test := range map[string]struct {
		spec           string
		nodes, missing int
		held           bool
	}{
		"a quarter may go":                 {"", 8, 2, false},
		"more may not":                     {"", 8, 3, true},
		"the share is rounded up":          {"", 9, 3, false},
		"so a lone node may go":            {"", 1, 1, false},
		"a number counts nodes":            {"maxMissingNodes: 3", 4, 3, false},
		"and is a cap too":                 {"maxMissingNodes: 3", 100, 4, true},
		"zero holds everything":            {"maxMissingNodes: 0", 100, 1, true},
		"a hundred percent holds nothing":  {"maxMissingNodes: 100%", 4, 4, false},
		"Immediate is held like any other": {"mode: Immediate", 4, 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			var totals cleanup.Totals
			for node := range test.nodes {
				d := cleanup.Decision{State: cleanup.Bound, Binding: &ownership.Binding{Node: strconv.Itoa(node)}}
				// Three targets on each node, of which the missing ones were bound first.
				for range 3 {
					if totals.Replace(cleanup.Decision{}, d); node < test.missing {
						totals.Replace(d, goneSince(node, left, day))
					}
				}
			}
			totals.Replace(cleanup.Decision{}, cleanup.Decision{State: cleanup.Unbound})
			got := compile(t, byName+test.spec).Admit(&totals, goneSince(0, left, day), left.Add(day))
			assert.Equal(t, cleanup.Admission{At: left.Add(day), Held: test.held, Now: !test.held}, got)
		})
	}
}

func TestAShortGraceWaitsForQuiet(t *testing.T) {
	for name, test := range map[string]struct {
		spec                  string
		grace, lastLoss, want time.Duration
	}{
		"five seconds after the last loss": {"", time.Second, 4 * time.Second, 9 * time.Second},
		"but no longer than a minute":      {"", time.Second, 58 * time.Second, time.Minute},
		"so a usual deadline never moves":  {"", cloudWait, cloudWait - time.Second, cloudWait},
		"nor does one under Immediate":     {"mode: Immediate", 0, 4 * time.Second, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var totals cleanup.Totals
			first := goneSince(0, left, test.grace)
			totals.Replace(cleanup.Decision{}, first)
			totals.Replace(cleanup.Decision{}, goneSince(1, left.Add(test.lastLoss), test.grace))
			p, at := compile(t, byName+"maxMissingNodes: 2\n"+test.spec), left.Add(test.want)
			assert.Equal(t, cleanup.Admission{At: at, Now: true}, p.Admit(&totals, first, at))
			assert.Equal(t, p.Mode == v1alpha1.CleanupImmediate, p.Admit(&totals, first, at.Add(-time.Second)).Now)
		})
	}
}

func TestAHeldDeletionsTimeDoesNotHangOnLossesThatOnlyOnePlannerSaw(t *testing.T) {
	var totals cleanup.Totals
	first, returned := goneSince(0, left, time.Second), goneSince(1, left.Add(4*time.Second), time.Second)
	totals.Replace(cleanup.Decision{}, first)
	totals.Replace(cleanup.Decision{}, returned)
	totals.Replace(returned, cleanup.Decision{})
	got := compile(t, byName+"maxMissingNodes: 0").Admit(&totals, first, left.Add(day))
	assert.Equal(t, cleanup.Admission{At: left.Add(time.Second), Held: true}, got)
}

func TestReaping(t *testing.T) {
	type edits = []func(*corev1.Pod)
	finished := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }
	terminating := func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{Time: left} }
	forced := func(pod *corev1.Pod) { pod.DeletionGracePeriodSeconds = new(int64) }
	held := func(by string) func(*corev1.Pod) { return func(pod *corev1.Pod) { pod.Finalizers = []string{by} } }
	stale := func() *unstructured.Unstructured { return backend(bound(marked)) }
	here := []cleanup.Node{node("first", "m1")}

	for name, test := range map[string]struct {
		spec   string
		object *unstructured.Unstructured
		nodes  []cleanup.Node
		pod    edits
		want   bool
	}{
		"finished, on a removed node":        {"", stale(), nil, edits{finished}, true},
		"Terminating, on a removed node":     {"", stale(), nil, edits{terminating}, true},
		"running, on a removed node":         {"", stale(), nil, nil, false},
		"on another node":                    {"", stale(), nil, edits{finished, func(p *corev1.Pod) { p.Spec.NodeName = "b" }}, false},
		"with another owner":                 {"", stale(), nil, edits{finished, func(p *corev1.Pod) { p.OwnerReferences[0].UID = "other" }}, false},
		"in another namespace":               {"", stale(), nil, edits{finished, func(p *corev1.Pod) { p.Namespace = "other" }}, false},
		"of a target that was never bound":   {"", backend(nil), nil, edits{finished, terminating}, false},
		"under Disabled":                     {"mode: Disabled", stale(), nil, edits{finished}, false},
		"held by a listed finalizer":         {"", stale(), nil, edits{terminating, forced, held("example.com/ours")}, true},
		"held by nothing that we may strip":  {"", stale(), nil, edits{terminating, forced, held("example.com/theirs")}, false},
		"on the machine that took the name":  {"deleteIfReplaced: true", stale(), []cleanup.Node{node("second", "m2")}, edits{terminating}, false},
		"of a live target on a live node":    {"", backend(bound()), here, edits{finished, terminating}, false},
		"of a deleted target, dead":          {"", backend(bound(), deleting), here, edits{finished, terminating}, true},
		"of a deleted target, still running": {"", backend(bound(), deleting), here, edits{terminating}, false},
		"of a deleted target, only finished": {"", backend(bound(), deleting), here, edits{finished}, false},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "team", OwnerReferences: []metav1.OwnerReference{{UID: "t-uid"}}},
				Spec:       corev1.PodSpec{NodeName: "a"},
				Status:     corev1.PodStatus{Phase: corev1.PodRunning},
			}
			for _, edit := range test.pod {
				edit(pod)
			}
			p := compile(t, byName+"podFinalizers: [example.com/ours]\n"+test.spec)
			target, observed := p.Observe(test.object), cleanup.ObservePod(pod)
			d := p.Decide(target, nil, cleanup.NewNodes(test.nodes...), left)
			assert.Equal(t, test.want, observed != nil && p.Reaps(target, d, observed))
		})
	}
}
