package mistakes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func (f *fixture) annotate(key, value string, names ...string) {
	f.t.Helper()
	f.PatchNodes(fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value), names...)
}

func TestRemovingTheRecordsOfClosedNodesFreesNoSlot(t *testing.T) {
	f := newFixture(t)
	evicted := f.fillTheCap()
	removeRecords := func() {
		f.PatchNodes(fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, ownership.RecordAnnotation), evicted...)
	}
	requireSlotsKept := func() {
		f.AwaitNodes("a new record", hasRecord, evicted...)
		f.catchUp()
		f.awaitCap(maxNoExecute, fleetSize-maxNoExecute)
		require.Equal(t, evicted, f.nodesThat(areEvicted))
	}
	removeRecords()
	requireSlotsKept()
	f.restartPlanner(removeRecords)
	requireSlotsKept()

	f.apply(gate, noExecute)
	f.awaitConverged(gate)
	require.Empty(t, f.nodesThat(areEvicted))
}

func TestANodeWhoseRecordIsDamagedIsClosedWhenItFails(t *testing.T) {
	const damaged = `{"v": 1, "node":`
	f := newFixture(t, labels, gate)
	name := f.names[0]
	f.annotate(ownership.RecordAnnotation, damaged, name)
	f.awaitDegraded(gate, "True DamagedRecord", name)

	f.closeNodes(name)
	f.awaitMetric(`nodemuster_gate_unavailable_nodes{rule=%q} 1`, gate.name)
	require.Equal(t, damaged, f.Node(name).Annotations[ownership.RecordAnnotation])
	require.Empty(t, f.nodesThat(lackLabels))
}

// fillAnnotations adds someone else's annotation to a node, so that only so many bytes of the API server's limit are left.
func (f *fixture) fillAnnotations(name string, left int) {
	f.t.Helper()
	const key = "example.org/theirs"
	size := apivalidation.TotalAnnotationSizeLimitB - left - len(key)
	for key, value := range f.Node(name).Annotations {
		size -= len(key) + len(value)
	}
	f.annotate(key, strings.Repeat("x", size), name)
}

func TestARecordThatWouldPassTheLimitOnAnnotationsBlocksNoOtherRule(t *testing.T) {
	f := newFixture(t, labels, gate)
	nearlyFull, full := f.names[0], f.names[1]
	f.fillAnnotations(nearlyFull, 12<<10)
	f.fillAnnotations(full, 0)

	// The record lists every key, and these come to 15 KiB.
	var entries []string
	for i := range 64 {
		entries = append(entries, fmt.Sprintf("{key: %s.example.com/key-%d, value: v}", strings.Repeat("long.", 44)+"domain", i))
	}
	large := rule{kind: v1alpha1.KindLabelRule, name: "large"}
	f.Apply(testenv.Manifest(large.kind, large.name, "labels: ["+strings.Join(entries, ", ")+"]"))
	f.awaitCounts(large, v1alpha1.NodeCounts{Selected: fleetSize, Converged: fleetSize - 2, Failed: 2})
	f.awaitDegraded(large, "True Conflict", nearlyFull, "annotations")

	f.report(withProduct("Renamed"), nearlyFull, full)
	f.AwaitLabel(gpuProduct, "Renamed", nearlyFull, full)
	f.closeNodes(nearlyFull, full)
}
