package query

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// transcript is what an operator types and sees.
type transcript struct {
	*fixture

	text strings.Builder
}

// unsteady has what differs from run to run, and what stands for it.
var unsteady = []struct {
	pattern *regexp.Regexp
	steady  string
}{
	{regexp.MustCompile(`\w+s ago  +`), "4s ago    "},
	{regexp.MustCompile(`\w+s ago`), "4s ago"},
	{regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`), "2030-01-02T15:04:05Z"},
}

func (s *transcript) run(args ...string) {
	printed, code := s.muster(args...)
	for _, u := range unsteady {
		printed = u.pattern.ReplaceAllString(printed, u.steady)
	}
	s.text.WriteString("$ muster")
	for _, arg := range args {
		if strings.Contains(arg, " ") {
			arg = "'" + arg + "'"
		}
		s.text.WriteString(" " + arg)
	}
	fmt.Fprintf(&s.text, "\n%s[exit %d]\n\n", printed, code)
}

// plan also checks that a snapshot gives the same plan for nodes.
func (s *transcript) plan(args ...string) {
	args = append([]string{"plan"}, args...)
	s.run(args...)
	snapshot := s.WriteFile("fleet-*.json", s.mustMuster("nodes", "-o", "json"))
	nodesOf := func(more ...string) string {
		var plan struct{ Nodes json.RawMessage }
		printed := s.mustMuster(append(append(args, "-o", "json", "--fail-on="), more...)...)
		require.NoError(s.t, json.Unmarshal([]byte(printed), &plan))
		return string(plan.Nodes)
	}
	assert.JSONEq(s.t, nodesOf(), nodesOf("--snapshot", snapshot), args)
}

func TestADayWithMuster(t *testing.T) {
	s := &transcript{fixture: newFixture(t)}
	s.Kubectl("apply", "-f", "testdata/workloads.yaml")
	s.report(testenv.Inventory(t, sysfstest.GPUServer(), fallsOff), "gpu-2")

	before := s.Requests()
	s.plan("-f", "policies.yaml")
	s.run("plan", "-f", "objects.yaml", "--fail-on", "changes")
	s.run("plan", "-f", "typo.yaml")
	assert.Zero(t, s.Requests().Since(before).Writes("nodes", "nodes/status", "configmaps", "network-attachment-definitions"), "a plan writes nothing")

	s.Kubectl("apply", "-f", "testdata/policies.yaml")
	s.await("gpu-2", func(node *pb.GetNodeResponse) bool { return len(node.GetNode().GetKubernetes().GetTaints()) == 1 })
	s.awaitIdle()
	s.plan("-f", "policies.yaml", "--prune", "--fail-on", "changes")
	s.run("plan", "-f", "policies.yaml", "--prune", "--fail-on", "changes", "--max-undecided", "1")
	s.plan("-f", "chained.yaml")
	s.report(testenv.Inventory(t, sysfstest.GPUServer(), vanishes), "gpu-4")
	s.Core("nodes", "").Patch("cpu-1", `{"spec": {"unschedulable": true, "taints": [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]}}`)
	s.awaitIdle()

	s.run("nodes")
	s.run("nodes", "--where", "size(missing) > 0")
	for _, name := range []string{"gpu-2", "gpu-4", "cpu-1", "new-1", "gpu-9"} {
		s.run("explain", name)
	}
	s.run("find", "--where", "size(gpus) == 8", "--count", "2")
	s.run("find", "--where", "size(gpus) == 8", "--count", "3", "--same", "example.com/block")
	s.run("find", "--where", "size(gpus) = 8")
	s.run("topology", "gpu-1")
	s.run("inventory", "new-1")
	assert.Contains(t, s.mustMuster("inventory", "gpu-2"), "NOT RESPONDING")
	assert.Contains(t, s.mustMuster("nodes", "-o", "yaml"), "name: gpu-5\n")
	t.Run("the API's examples work", func(t *testing.T) { runExamples(t, s.fixture) })

	s.plan("-f", "edit.yaml")
	s.plan("-f", "edit.yaml", "--prune", "--fail-on", "removals")

	s.run("accept", "gpu-4")
	s.await("gpu-4", func(node *pb.GetNodeResponse) bool {
		return !node.GetNode().GetHeld() && len(node.GetNode().GetMissing()) == 0
	})
	s.run("override", "gpu-2", "all-device", "--for", "1h", "--reason", "spare is on its way")
	s.run("override", "gpu-2", "all-devices", "--for", "1h", "--reason", "spare is on its way")
	s.awaitIdle()
	assert.Empty(t, s.Node("gpu-2").Spec.Taints)
	s.run("override", "gpu-2", "all-devices", "--clear")
	s.awaitIdle()
	assert.Len(t, s.Node("gpu-2").Spec.Taints, 1)

	s.run("release")
	require.NoError(t, s.planner.Stop())
	printed, code := s.muster("nodes")
	assert.Equal(t, 1, code)
	assert.Equal(t, "muster: cannot reach a planner at "+s.planner.Address+" (connection refused); check that it is running, and --planner and --insecure\n", printed)
	s.run("release", "--dry-run")
	s.run("release", "--keep-labels", "gpu-1")
	s.run("release")
	s.run("release")

	s.compareWith("transcript.txt")
}

func (s *transcript) compareWith(name string) {
	golden := filepath.Join("testdata", name)
	if *update {
		require.NoError(s.t, os.WriteFile(golden, []byte(s.text.String()), 0o644))
	}
	expected, err := os.ReadFile(golden)
	require.NoError(s.t, err)
	assert.Equal(s.t, string(expected), s.text.String())
}

func TestTheDocsShowRealOutput(t *testing.T) {
	var transcripts strings.Builder
	for _, name := range []string{"transcript.txt", "held.txt", "fleet.txt"} {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		transcripts.Write(text)
	}
	for _, shown := range blocks(t, "cli.md", "console") {
		assert.Contains(t, transcripts.String(), shown)
	}
}

// blocks returns a page's fenced blocks in one language.
func blocks(t *testing.T, page, language string) (found []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", page))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		found = append(found, string(match[1]))
	}
	require.NotEmpty(t, found)
	return found
}
