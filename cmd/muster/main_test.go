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
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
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
	flags := []string{"--insecure", "--planner", "127.0.0.1:1", "--kubeconfig", "config", "--context", "prod", "--namespace", "nodemuster"}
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

// kubeconfig is for an API server that has these objects, and answers a patch without applying it.
func kubeconfig(t *testing.T) string {
	t.Helper()
	const (
		gates   = "/apis/nodemuster.io/v1alpha1/readinessrules/"
		gate    = `{"apiVersion": "nodemuster.io/v1alpha1", "kind": "ReadinessRule", `
		gpuOnly = `"spec": {"nodeSelector": {"matchLabels": {"gpu": "true"}}}}`
	)
	routes := http.NewServeMux()
	for path, object := range map[string]string{
		gates + "preview": gate + `"metadata": {"name": "preview"}, "spec": {"dryRun": true}}`,
		gates + "broken":  gate + `"metadata": {"name": "broken"}, "status": {"conditions": [{"type": "Ready", "status": "False"}]}}`,
		gates + "others":  gate + `"metadata": {"name": "others"}, ` + gpuOnly,
		gates + "kept":    gate + `"metadata": {"name": "kept"}, ` + gpuOnly,
		gates + "zoned":   gate + `"metadata": {"name": "zoned"}, "spec": {"nodeSelector": {"matchLabels": {"zone": "z"}}}}`,
		"/api/v1/nodes/a": `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": {"zone": "z"}, "annotations": {
			"override.nodemuster.io/gone": "{}",
			"nodemuster.io/record": "{\"v\": 1, \"node\": \"u\", \"rules\": {\"ReadinessRule/kept\": {\"gate\": {\"uid\": \"k\"}}}}"}}}`,
	} {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, object)
		})
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(`current-context: c
contexts: [{name: c, context: {cluster: c}}, {name: other, context: {cluster: empty}}]
clusters: [{name: c, cluster: {server: "`+server.URL+`"}}, {name: empty, cluster: {server: "`+server.URL+`/empty"}}]`), 0o600))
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

func TestAnOverrideClosesOnlyAGateThatWouldTaintTheNode(t *testing.T) {
	for rule, refusal := range map[string]string{
		"preview": "preview is a dry run, so it cannot close a",
		"broken":  "broken does not compile, so its taints are frozen and it reads no override; its status says why",
		"others":  "others does not select a, so it cannot close it",
		"kept":    "",
		"zoned":   "",
	} {
		printed, err := run(t, "--kubeconfig", kubeconfig(t), "override", "a", rule, "--closed", "--for", "1h", "--reason", "firmware")
		if refusal != "" {
			require.EqualError(t, err, refusal)
			continue
		}
		require.NoError(t, err)
		assert.Contains(t, printed, "a: "+rule+" is forced closed until")
	}
}

func TestTheContextChoosesTheCluster(t *testing.T) {
	config := kubeconfig(t)
	clearIn := func(context string) error {
		_, err := run(t, "--kubeconfig", config, "--context", context, "override", "a", "gone", "--clear")
		return err
	}
	require.NoError(t, clearIn("c"))
	require.ErrorContains(t, clearIn("other"), "could not find the requested resource (get nodes a)")
	require.ErrorContains(t, clearIn("typo"), `context "typo" does not exist`)

	printed, err := run(t, "__complete", "--kubeconfig", config, "nodes", "--context", "o")
	require.NoError(t, err)
	assert.Equal(t, "other\n:4\n", printed)
}

func TestEveryDurationTakesDays(t *testing.T) {
	var checked []string
	for _, command := range newRoot().Commands() {
		command.InheritedFlags() // This adds the root's flags to the command's.
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() == "duration" {
				require.NoError(t, flag.Value.Set("30d"), flag.Name)
				assert.Equal(t, (30 * 24 * time.Hour).String(), flag.Value.String())
				checked = append(checked, flag.Name)
			}
		})
	}
	assert.Subset(t, checked, []string{"for", "timeout"})
}

func TestThisMachineIsNotShownInPlaceOfAContextsNode(t *testing.T) {
	_, err := run(t, "--context", "prod", "inventory")
	assert.EqualError(t, err, "name the node to ask the planner about")
}
