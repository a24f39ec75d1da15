package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/services/probe/sysfstest"
)

func run(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var printed strings.Builder
	root := newRoot()
	root.SetOut(&printed)
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	return printed.String(), err
}

func TestEveryCommandTakesTheConnectionFlagsOnEitherSide(t *testing.T) {
	flags := []string{"--insecure", "--planner", "127.0.0.1:1", "--kubeconfig", "config", "--namespace", "nodemuster"}
	for _, command := range newRoot().Commands() {
		name := []string{command.Name()}
		for _, args := range [][]string{slices.Concat(flags, name), slices.Concat(name, flags)} {
			printed, err := run(t, append(args, "--help")...)
			require.NoError(t, err, args)
			assert.Contains(t, printed, "Usage:\n  muster "+command.Name(), args)
		}
	}
}

func TestASysrootIsScannedThoughAPlannerIsNamed(t *testing.T) {
	sysroot := t.TempDir()
	_, err := sysfstest.GPUServer().Write(sysroot)
	require.NoError(t, err)
	printed, err := run(t, "--insecure", "--planner", "127.0.0.1:1", "inventory", "--sysroot", sysroot)
	require.NoError(t, err)
	assert.Contains(t, printed, sysfstest.GPUAddress(0))
}

// kubeconfig is for an API server that has the node "a", with an override of a rule that is gone, and nothing else.
func kubeconfig(t *testing.T) string {
	t.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("/api/v1/nodes/a", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "annotations": {"override.nodemuster.io/gone": "{}"}}}`)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(`current-context: c
contexts: [{name: c, context: {cluster: c}}]
clusters: [{name: c, cluster: {server: "`+server.URL+`"}}]`), 0o600))
	return path
}

func TestAnEmptySelectorDoesNotReleaseEveryNode(t *testing.T) {
	_, err := run(t, "--kubeconfig", kubeconfig(t), "release", "-l", "")
	assert.EqualError(t, err, "--selector is empty; leave it out to release every node")
}

func TestClearingAnOverride(t *testing.T) {
	printed, err := run(t, "--kubeconfig", kubeconfig(t), "override", "node/a", "gone", "--clear")
	require.NoError(t, err, "an override outlives its rule")
	assert.Equal(t, "a: gone is no longer overridden\n", printed)

	_, err = run(t, "--kubeconfig", kubeconfig(t), "override", "a", "misspelt", "--clear")
	assert.ErrorContains(t, err, `there is no ReadinessRule "misspelt"`)
}
