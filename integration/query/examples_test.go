package query

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// runExamples runs each command in docs/api.md as it stands, but for the address.
func runExamples(t *testing.T, f *fixture) {
	t.Helper()
	expected := map[string]string{
		"PlannerService":              "rpc WatchNodes",
		"PlannerService/GetNode":      `"rule": "ReadinessRule/all-devices"`,
		"PlannerService/ListNodes":    `"notSelected": 4`,
		"PlannerService/WatchNodes":   "EVENT_IN_SYNC",
		"PlannerService/FindNodes":    `"group": "a"`,
		"PlannerService/FindOutliers": `"value": "7"`,
		"PlannerService/Plan":         `"rule": "LabelRule/rdma"`,
	}
	grpcurl, err := testenv.Find("grpcurl")
	require.NoError(t, err)
	for _, example := range blocks(t, "api.md", "sh") {
		called := strings.TrimSpace(example[strings.LastIndex(example, ".")+1:])
		require.Contains(t, expected, called)
		script := "exec " + strings.ReplaceAll(example, "127.0.0.1:9742", f.planner.Address)
		command := exec.CommandContext(t.Context(), "sh", "-c", script)
		command.Env = append(os.Environ(), "PATH="+filepath.Dir(grpcurl))
		printed, err := command.StdoutPipe()
		require.NoError(t, err)
		command.Stderr = command.Stdout
		require.NoError(t, command.Start())
		// A watch never ends, so reading stops at what is expected.
		var seen strings.Builder
		for lines := bufio.NewScanner(printed); !strings.Contains(seen.String(), expected[called]) && lines.Scan(); {
			seen.WriteString(lines.Text() + "\n")
		}
		_ = command.Process.Kill() // It may have ended.
		_ = command.Wait()
		assert.Contains(t, seen.String(), expected[called], example)
		delete(expected, called)
	}
	assert.Empty(t, expected, "every call has an example")
}
