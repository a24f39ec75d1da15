package node

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

func TestANodeWhoseRecordCannotBeWrittenIsStillClosed(t *testing.T) {
	scenarios(t, map[string]func(*world){
		"damaged": func(w *world) {
			w.gate("g", netReady)
			w.gate("start-up", netReady+", enforcementMode: bootstrap-only")
			w.labelRule("r", `labels: [{key: example.com/a, value: "1"}]`)
			w.node.Annotations[ownership.RecordAnnotation] = "{"
			w.noSlots = true
			w.expect()
			require.True(w.t, w.verdict("g").Gate.Held)
			require.False(w.t, w.verdict("start-up").Gate.Held)

			w.noSlots = false
			w.expect("+" + gateTaint)
			w.expectVerdict("g", Failed, ReasonDamagedRecord, "closed: condition Net is not reported; the node can be closed")
			w.condition("Net", "True")
			w.expect()
			require.Equal(w.t, GateVerdict{Closed: true, Disrupted: true}, w.verdict("g").Gate)
			require.Equal(w.t, "{", w.node.GetAnnotations()[ownership.RecordAnnotation])
		},
		"with no room": func(w *world) {
			w.node.Annotations["theirs"] = strings.Repeat("x", apivalidation.TotalAnnotationSizeLimitB-20)
			w.gate("g", netReady)
			w.expect("+" + gateTaint)
			w.expectVerdict("g", Failed, ReasonRecordTooLarge, "no room")
			require.True(w.t, w.verdict("g").Gate.Disrupted)
			require.NotContains(w.t, w.node.GetAnnotations(), ownership.RecordAnnotation)
			w.condition("Net", "True")
			w.expect("-" + gateTaint)
		},
	})
}

func TestTheRecordCountsAgainstTheLimitOnAnnotations(t *testing.T) {
	w := newWorld(t)
	w.node.Annotations["theirs"] = strings.Repeat("x", 190<<10)
	for rule := range 5 {
		var labels []string
		for key := range 64 {
			labels = append(labels, fmt.Sprintf(`{key: %s.example.com/k%d-%d, value: "1"}`, strings.Repeat("a.", 110)+"a", rule, key))
		}
		w.labelRule(fmt.Sprint("r", rule), "labels: ["+strings.Join(labels, ", ")+"]")
	}
	w.gate("g", netReady)
	for _, step := range w.decide().Action().GetSteps() {
		w.apply(step)
	}
	require.NoError(t, apivalidation.ValidateAnnotationsSize(w.node.GetAnnotations()))
	w.expect()
	require.Equal(t, Converged, w.verdict("r0").State)
	w.expectVerdict("r4", Failed, ReasonConflict, "past 248 KiB")
	require.NotNil(t, w.facts.Node.Record.Rules["ReadinessRule/g"].Gate.Closed)
}
