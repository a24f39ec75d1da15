// Package cleanup tests CleanupPolicy against a real API server.
package cleanup

import (
	"testing"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// The groups share one API server, and so run in order: only one planner can lead, and an install cannot be undone.
func TestCleanup(t *testing.T) {
	shared := testenv.Start(t)
	shared.InstallCRDs(testenv.BackendCRD)
	for _, group := range []struct {
		name string
		run  func(*testing.T, *testenv.Cluster)
	}{
		{"schema", testSchema},
		{"executor", testExecutor},
		{"lifecycle", testLifecycle},
		{"restarts", testRestarts},
		{"approval", testApproval},
		{"plan", testPlan},
		{"examples", testExamples},
	} {
		t.Run(group.name, func(t *testing.T) { group.run(t, shared.For(t)) })
	}
}
