// Package cleanup tests CleanupPolicy against a real API server.
package cleanup

import (
	"testing"

	"github.com/nodemuster/nodemuster/integration/testenv/clustertest"
)

// The groups share one API server, and so run in order: only one planner can lead, and an install cannot be undone.
func TestCleanup(t *testing.T) {
	shared := clustertest.Start(t)
	shared.InstallCRDs("testdata/backends.yaml")
	for _, group := range []struct {
		name string
		run  func(*testing.T, *clustertest.Cluster)
	}{
		{"schema", testSchema},
		{"executor", testExecutor},
		{"lifecycle", testLifecycle},
		{"restarts", testRestarts},
		{"plan", testPlan},
		{"examples", testExamples},
	} {
		t.Run(group.name, func(t *testing.T) { group.run(t, clustertest.Use(t, shared.Cluster)) })
	}
}
