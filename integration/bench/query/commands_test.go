package query

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

func (f *fixture) muster(want string, args ...string) command {
	return command{program: testenv.Binary("muster"), args: append(args, "--insecure", "--planner="+f.planner.Address), want: want}
}

func kubectl(want string, args ...string) command {
	return command{program: "kubectl", args: args, want: want}
}

func (f *fixture) runBenchmark(b *testing.B, name string, c command) {
	b.Run(name, func(b *testing.B) { f.measureCommand(b, c) })
}

func (f *fixture) measureQuestions(b *testing.B) {
	first, last := mixed.Name(0), mixed.Name(f.size-1)
	f.runBenchmark(b, "version", f.muster("muster", "--version"))
	f.runBenchmark(b, "explain", f.muster("History", "explain", first))
	f.runBenchmark(b, "inventory", f.muster("Ubuntu", "inventory", first))
	for _, search := range searches {
		f.runBenchmark(b, "find-"+search.name, f.muster(fmt.Sprint("Found ", search.count), "find", "--where", search.where, fmt.Sprint("--count=", search.count)))
	}
	f.runBenchmark(b, "outliers", f.muster(fmt.Sprintf("among %d nodes", f.size), "outliers"))
	f.runBenchmark(b, "inventory-csv", f.muster(last, "inventory", "--all", "-o", "csv"))
	for _, format := range []string{"table", "yaml", "json"} {
		f.runBenchmark(b, "nodes-"+format, f.muster(last, "nodes", "-o", format))
	}

	snapshot := filepath.Join(f.Dir, "fleet.json")
	f.run(b, f.muster("", "nodes", "-o", "json"))
	require.NoError(b, os.Rename(f.outputFile(), snapshot))
	everyNode := fmt.Sprintf("It touches %d of %[1]d nodes", f.size)
	rules, nfd := f.WriteFile("rules-*.yaml", twentyRules()), testenv.Example("nfd-labels")
	f.runBenchmark(b, "plan", f.muster(everyNode, "plan", "-f", rules))
	f.runBenchmark(b, "plan-snapshot", f.muster(everyNode, "plan", "-f", rules, "--snapshot", snapshot))
	f.runBenchmark(b, "plan-nfd", f.muster(everyNode, "plan", "-f", nfd))
	f.runBenchmark(b, "plan-nfd-snapshot", f.muster(everyNode, "plan", "-f", nfd, "--snapshot", snapshot))
}

// measureEdits writes to the first block of nodes alone, since writing to all would only measure the API server.
func (f *fixture) measureEdits(b *testing.B) {
	b.Run("approve", func(b *testing.B) {
		cluster, inBlock := f.For(b), min(f.size, 64)
		apply := func(when string, check func(*assert.CollectT, *v1alpha1.LabelRule)) {
			cluster.ApplyPolicy(v1alpha1.KindLabelRule, "block", `nodeSelector: {matchLabels: {example.com/block: "0"}}, when: '`+when+`', labels: [{key: example.com/nic, value: "true"}]`)
			testenv.AwaitPolicy(cluster.Policies(v1alpha1.KindLabelRule), "block", check)
		}
		apply("size(nics) > 0", func(t *assert.CollectT, rule *v1alpha1.LabelRule) {
			assert.EqualValues(t, inBlock, rule.Status.Nodes.Converged)
		})
		apply("size(nics) < 0", func(t *assert.CollectT, rule *v1alpha1.LabelRule) {
			assert.EqualValues(t, inBlock, rule.Status.Nodes.Held)
			assert.NotNil(t, rule.Status.Hold)
		})
		approve := f.muster("Approved LabelRule/block", "approve", "LabelRule/block")
		approve.once = true
		f.measureCommand(b, approve)
		cluster.AwaitLabel("example.com/nic", "", mixed.Name(0), mixed.Name(inBlock-1))
	})
	// For a rule that does not exist, approve reads the record of every node.
	absent := f.muster("no node's record names it", "approve", "LabelRule/absent")
	absent.exitCode = 1
	f.runBenchmark(b, "approve-absent", absent)
	f.runBenchmark(b, "accept", f.muster("accepted", "accept", mixed.Name(1)))
	f.runBenchmark(b, "accept-block", f.muster(mixed.Name(49)+": accepted", "accept", "-l", "example.com/block=0"))
}

func (f *fixture) measureKubectl(b *testing.B) {
	f.runBenchmark(b, "get-nodes-json", kubectl(mixed.Name(f.size-1), "get", "nodes", "-o", "json"))
	f.Apply(twentyRules())
	f.CatchUp(f.planner)
	f.runBenchmark(b, "get-policies", kubectl(fmt.Sprint(" ", f.size, " "), "get", "labelrules,devicepools,readinessrules"))
	f.runBenchmark(b, "describe-policy", kubectl("DryRun", "describe", "labelrule", "rule-0"))
}
