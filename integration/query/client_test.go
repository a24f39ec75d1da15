package query

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// buildExample compiles a program in examples/, and checks that it uses nothing of this module that others cannot import.
func buildExample(t *testing.T, name string) (binary string) {
	t.Helper()
	example := filepath.Join(testenv.Root(), "examples", name)
	binary = filepath.Join(t.TempDir(), name)
	printed, err := exec.CommandContext(t.Context(), "go", "build", "-tags=grpcnotrace", "-o", binary, example).CombinedOutput()
	require.NoError(t, err, string(printed))
	printed, err = exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if and .DepOnly .Module .Module.Main}}{{.ImportPath}}{{end}}", example).Output()
	require.NoError(t, err)
	assert.Equal(t, "github.com/nodemuster/nodemuster/gen/nodemuster/v1\n", string(printed), "it imports only gen/")
	return binary
}

// runClient runs the Go client on a fleet in which gpu-4 lacks a GPU.
func runClient(t *testing.T, f *fixture) {
	printed, err := f.Exec(t.Context(), "", buildExample(t, "client"), "--planner="+f.planner.Address)
	require.NoError(t, err)
	assert.Contains(t, blocks(t, "api.md", "text"), printed)

	source, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "client", "main.go"))
	require.NoError(t, err)
	for _, shown := range blocks(t, "api.md", "go") {
		assert.Contains(t, string(source), shown)
	}
}
