package plan

import (
	"encoding/json"
	"errors"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// folder has each policy's spec, by Kind/name.
type folder map[string]string

const (
	tier    = `labels: [{key: example.com/tier, value: gold}]`
	up      = `conditions: [{type: example.com/Up, requiredStatus: "True"}], taint: {key: example.com/down, effect: NoSchedule}, failAfter: 1h`
	never   = `checks: [{name: never, expression: "false"}], taint: {key: example.com/never, effect: NoSchedule}`
	scratch = `target: {apiVersion: v1, kind: ConfigMap, namespaces: [default], selector: {matchLabels: {scratch: "true"}}}, nodeName: object.data.node, maxMissingNodes: 100%`
	storage = `resourceName: example.com/vfs, sriov: {vlan: 100}`
)

var saved = folder{
	"LabelRule/tier":        tier,
	"LabelRule/gpus":        `when: size(gpus) > 0, labels: [{key: example.com/gpu, value: "true"}]`,
	"ReadinessRule/up":      up,
	"ReadinessRule/trial":   never + ", dryRun: true",
	"CleanupPolicy/scratch": scratch,
	"CleanupPolicy/trial":   scratch + ", dryRun: true, gracePeriod: 1h",
	"DeviceNetwork/storage": storage,
}

// with returns the manifests of the folder after some edits. An empty spec deletes a policy.
func (f folder) with(edits folder) string {
	edited := maps.Clone(f)
	maps.Copy(edited, edits)
	var manifests strings.Builder
	for id, spec := range edited {
		if kind, name, _ := strings.Cut(id, "/"); spec != "" {
			manifests.WriteString(testenv.Manifest(v1alpha1.Kind(kind), name, spec))
		}
	}
	return manifests.String()
}

// verdict is the part of `muster plan -o json` that --fail-on judges.
type verdict struct {
	Changes, Removals, NewTaints int
	Undecided                    []string
}

type cluster struct {
	*testenv.Cluster

	// live are the flags that reach the planner.
	live []string
}

var nodes = []string{"a", "b", "c", "d", "broken"}

// start returns a cluster that has the saved policies and plenty going on: the node "broken" is about to be closed, the
// node "spot" has gone and its ConfigMap is due for cleanup, and no node's hardware is known.
func start(t *testing.T) cluster {
	t.Helper()
	c := testenv.Start(t)
	c.InstallCRDs(testenv.MultusCRD)
	all := append([]string{"spot"}, nodes...)
	for _, name := range all {
		c.CreateReadyNode(corev1.Node{}, name)
	}
	c.SetNodeCondition("example.com/Up", corev1.ConditionTrue, all...)
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: data, labels: {scratch: "true"}}, data: {node: spot}}`)
	c.Apply(saved.with(nil))
	planner, _ := c.StartServices("--warm-up=0")
	require.NoError(t, planner.WaitReady(t.Context()))
	c.AwaitLabel("example.com/tier", "gold", all...)
	c.Resource(v1alpha1.KindDeviceNetwork.Resource(), "default").AwaitCondition("storage", v1alpha1.ConditionReady, "True")
	testenv.Await(c.Core("configmaps", "default"), "data", func(t *assert.CollectT, data *corev1.ConfigMap) {
		assert.Contains(t, data.Annotations, ownership.BindingPrefix+"scratch")
	})

	c.SetNodeCondition("example.com/Up", corev1.ConditionFalse, "broken")
	c.Core("nodes", "").Delete("spot")
	testenv.Await(c.Core("configmaps", "default"), "data", func(t *assert.CollectT, data *corev1.ConfigMap) {
		assert.Equal(t, ownership.StateStale, data.Labels[ownership.StateLabel])
	})
	started := cluster{c, []string{"--insecure", "--planner=" + planner.Address}}
	testenv.Eventually(t, func(t *assert.CollectT) {
		printed := c.Muster(append([]string{"plan"}, started.live...)...)
		assert.Contains(t, printed, "- delete ConfigMap default/data")
		assert.Contains(t, printed, "1 node: + taint example.com/down:NoSchedule")
	})
	return started
}

// check runs the pull-request check on some manifests, and returns its verdict and its exit code.
func (c cluster) check(t *testing.T, manifests, failOn string, flags ...string) (v verdict, code int) {
	t.Helper()
	args := slices.Concat([]string{"plan", "-f", "-", "--prune", "-o", "json", "--fail-on", failOn}, flags)
	printed, err := c.Exec(t.Context(), manifests, testenv.Binary("muster"), args...)
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		code = exit.ExitCode()
	}
	require.NoError(t, json.Unmarshal([]byte(printed), &v), "muster: %v", err)
	if len(v.Undecided) == 0 {
		v.Undecided = nil
	}
	return v, code
}

func exitCode(refused bool) int {
	if refused {
		return 2
	}
	return 0
}

func TestTheCheckJudgesOnlyWhatTheFilesChange(t *testing.T) {
	c := start(t)
	snapshot := c.WriteFile("fleet-*.json", c.Muster(append([]string{"nodes", "-o", "json"}, c.live...)...))
	mistyped := strings.Replace(tier, "gold", "glod", 1)
	for sentence, test := range map[string]struct {
		edits folder
		want  verdict
		// unplanned is set for an edit that a snapshot cannot plan.
		unplanned []string
	}{
		"an unchanged folder":             {},
		"a new label":                     {edits: folder{"LabelRule/more": `labels: [{key: example.com/more, value: "1"}]`}, want: verdict{Changes: 5}},
		"a renamed gate":                  {edits: folder{"ReadinessRule/up": "", "ReadinessRule/renamed": up}},
		"a new dry run":                   {edits: folder{"ReadinessRule/second": never + ", dryRun: true"}},
		"a mistyped value that is held":   {edits: folder{"LabelRule/tier": mistyped}, want: verdict{Changes: 5, Removals: 5}},
		"a mistyped value with no limit":  {edits: folder{"LabelRule/tier": mistyped + ", maxRemovals: 100%"}, want: verdict{Changes: 5, Removals: 5}},
		"a deleted rule":                  {edits: folder{"LabelRule/tier": ""}, want: verdict{Changes: 5, Removals: 5}},
		"a rule replaced by a dry run":    {edits: folder{"LabelRule/tier": "", "LabelRule/new": tier + ", dryRun: true"}, want: verdict{Changes: 5, Removals: 5}},
		"a gate that taints every node":   {edits: folder{"ReadinessRule/all": never + ", maxUnavailable: 100%"}, want: verdict{Changes: 5, NewTaints: 4}},
		"a dry run that is turned on":     {edits: folder{"ReadinessRule/trial": never}, want: verdict{Changes: 3, NewTaints: 4}},
		"an edit to a rule with no facts": {edits: folder{"LabelRule/gpus": `when: size(gpus) > 1, labels: [{key: example.com/gpu, value: "true"}]`}, want: verdict{Undecided: slices.Sorted(slices.Values(nodes))}},

		"a longer grace period":  {edits: folder{"CleanupPolicy/scratch": scratch + ", gracePeriod: 48h"}, unplanned: []string{"CleanupPolicy/scratch"}},
		"a shorter grace period": {edits: folder{"CleanupPolicy/scratch": scratch + ", gracePeriod: 2h"}, want: verdict{Changes: 1, Removals: 1}, unplanned: []string{"CleanupPolicy/scratch"}},
		"an edited network":      {edits: folder{"DeviceNetwork/storage": strings.Replace(storage, "100", "200", 1)}, want: verdict{Changes: 1}, unplanned: []string{"DeviceNetwork/default/storage"}},
		"a network's dry run":    {edits: folder{"DeviceNetwork/storage": "resourceName: example.com/vfs, sriov: {}, dryRun: true"}, unplanned: []string{"DeviceNetwork/default/storage"}},
		"a deleted network":      {edits: folder{"DeviceNetwork/storage": ""}, want: verdict{Changes: 1, Removals: 1}, unplanned: []string{"DeviceNetwork/default/storage"}},
	} {
		t.Run(sentence, func(t *testing.T) {
			manifests, want := saved.with(test.edits), test.want
			got, code := c.check(t, manifests, "removals", c.live...)
			assert.Equal(t, want, got)
			assert.Equal(t, exitCode(want.Removals+len(want.Undecided) > 0), code)

			if test.unplanned != nil {
				want = verdict{Undecided: test.unplanned}
			}
			got, code = c.check(t, manifests, "disruption", "--snapshot", snapshot)
			assert.Equal(t, want, got, "against a snapshot")
			assert.Equal(t, exitCode(want.Removals+want.NewTaints+len(want.Undecided) > 0), code, "against a snapshot")
		})
	}

	t.Run("a refusal names its cause", func(t *testing.T) {
		manifests := saved.with(folder{"LabelRule/tier": mistyped, "ReadinessRule/trial": never})
		_, err := c.Exec(t.Context(), manifests, testenv.Binary("muster"), append([]string{"plan", "-f", "-", "--fail-on", "disruption"}, c.live...)...)
		assert.ErrorContains(t, err, "exit status 2: muster: --fail-on disruption: the plan has 5 removals and 4 new taints on nodes in service")
	})
}
