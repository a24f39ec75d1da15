package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// offline plans against a snapshot of one node.
func offline(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	snapshot := filepath.Join(t.TempDir(), "fleet.json")
	require.NoError(t, os.WriteFile(snapshot, []byte(`{"time": "2030-01-02T03:04:05Z",
		"rules": {"allowedDomains": ["feature.node.kubernetes.io", "readiness.k8s.io", "startup-taint.cluster-autoscaler.kubernetes.io"]},
		"nodes": [{"kubernetes": {"name": "a"}}]}`), 0o644))
	var printed strings.Builder
	command := Command(&remote.Planner{})
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetIn(strings.NewReader(stdin))
	command.SetOut(&printed)
	command.SetArgs(append(args, "--snapshot", snapshot))
	err := command.ExecuteContext(t.Context())
	return printed.String(), err
}

const head = "apiVersion: nodemuster.io/v1alpha1\nkind: LabelRule\nmetadata: {name: x}\n"

func TestEveryShippedExampleCanBePlanned(t *testing.T) {
	examples, err := filepath.Glob("../../../../deploy/examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, examples)
	for _, example := range examples {
		_, err := offline(t, "", "-f", example)
		assert.NoError(t, err, example)
	}
}

func TestBadFilesAreRefusedWithTheirPlace(t *testing.T) {
	const good = "spec: {labels: [{key: a, value: b}]}"
	for text, message := range map[string]string{
		head + good + "\n---\n" + head + "spec: {labels: [{key: a, vaule: b}]}": `standard input, document 2: LabelRule/x: unknown field "spec.labels[0].vaule"`,
		head + "spec: {labels: [{key: a, value: true}]}":                        `spec.labels[0].value: Invalid value: "boolean"`,
		head + "spec: {labels: [{key: a, value: b}, {key: a, value: c}]}":       "spec.labels[1]: Duplicate value",
		head + "spec: {labels: [{key: a}]}":                                     "spec.labels[0]: Invalid value",
		head + "spec: {labels: [{key: kubernetes.io/a, value: b}]}":             `document 1: LabelRule/x: spec.labels[0].key: "kubernetes.io/a" is reserved`,
		strings.Replace(head, "name: x", "name: X", 1) + good:                   "metadata.name: Invalid value",
		strings.Replace(head, "name: x", "nam: x", 1) + good:                    `unknown field "metadata.nam"`,
		strings.Replace(head, "LabelRule", "Labelrule", 1) + good:               `kind "Labelrule" is not`,
		strings.Replace(head, ".io", ".com", 1) + good:                          "apiVersion must be nodemuster.io/v1alpha1",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: p}":                        "no nodemuster policy, only Pod/p",
		"# nothing": "no policy was found",
	} {
		_, err := offline(t, text, "-f", "-")
		assert.ErrorContains(t, err, message)
	}
}

func TestAValueCannotSteerTheTerminal(t *testing.T) {
	printed, err := offline(t, head+`spec: {annotations: [{key: a, value: "\e[2J\nPlan"}]}`, "-f", "-", "--fail-on", "removals")
	require.NoError(t, err)
	assert.Contains(t, printed, `  1 node: + annotation a=\x1b[2J\nPlan`+"\n")
}

func TestFailOnRefusesAPlanThatIsUndecided(t *testing.T) {
	const network = "apiVersion: nodemuster.io/v1alpha1\nkind: DeviceNetwork\nmetadata: {name: x, namespace: team}\nspec: {ovs: {bridge: br0}}"
	for sentence, c := range map[string]struct{ text, on string }{
		"hardware is unknown":           {head + "spec: {when: size(gpus) > 0, labels: [{key: a, value: b}]}", "a"},
		"an expression fails":           {head + `spec: {labels: [{key: a, valueExpression: 'node.labels["zone"]'}]}`, "a"},
		"a snapshot has no attachments": {network, "DeviceNetwork/team/x"},
	} {
		t.Run(sentence, func(t *testing.T) {
			for _, kind := range failOnValues {
				_, err := offline(t, c.text, "-f", "-", "--fail-on", kind)
				assert.Equal(t, output.Unmet("--fail-on "+kind+": the plan is undecided on "+c.on+"; --max-undecided 1 would let that pass"), err)
				_, err = offline(t, c.text, "-f", "-", "--fail-on", kind, "--max-undecided", "1")
				assert.NoError(t, err)
			}
		})
	}
}

func TestOnlyWhatIsInDoubtIsUndecided(t *testing.T) {
	target := func(name string) *pb.ObjectRef { return &pb.ObjectRef{Kind: "Backend", Name: name} }
	r := &report{plan: &pb.PlanResponse{
		Nodes: &pb.NodePlan{Unknown: []string{"a"}, Problems: []*pb.NodeProblem{
			{Reason: "Conflict", Nodes: []string{"a", "b"}}, {Reason: "MaxUnavailable", Nodes: []string{"held"}}, {Reason: "InvalidRule", Rule: "LabelRule/x"},
		}},
		Cleanup: &pb.CleanupPlan{Problems: []*pb.CleanupProblem{
			{Reason: "MissingRights", Policy: "x"},
			{Reason: "TooManyMissingNodes", Policy: "held"},
			{Reason: "ExpressionFailed", Object: target("x")},
			{Reason: "Unbound", Object: target("unbound")},
		}},
		Networks: &pb.NetworkPlan{Blocked: []*pb.BlockedNetwork{{Network: "team/x"}}},
	}}
	assert.Equal(t, []string{"Backend/x", "CleanupPolicy/x", "DeviceNetwork/team/x", "LabelRule/x", "a", "b"}, r.undecided())
}

func TestANetworkGoesWhereKubectlWouldPutIt(t *testing.T) {
	const network = "apiVersion: nodemuster.io/v1alpha1\nkind: DeviceNetwork\nmetadata: {name: x}\nspec: {ovs: {bridge: br0}}"
	config := filepath.Join(t.TempDir(), "config")
	t.Setenv("KUBECONFIG", config)
	require.NoError(t, os.WriteFile(config, []byte(`current-context: c
contexts: [{name: c, context: {cluster: c, namespace: team}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]`), 0o600))
	printed, err := offline(t, network, "-f", "-", "-o", "json")
	require.NoError(t, err)
	assert.Contains(t, printed, `"DeviceNetwork/team/x"`)
}

func TestALabelRuleThatSelectsOnAnothersLabelIsPointedOut(t *testing.T) {
	const absent = "nodeSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}"
	printed, err := offline(t, head+"spec: {"+absent+", labels: [{key: a, value: b}]}\n---\n"+
		strings.Replace(head, "name: x", "name: z", 1)+"spec: {"+absent+", labels: [{key: c, value: d}]}", "-f", "-")
	require.NoError(t, err)
	assert.Contains(t, printed, "LabelRule/z selects on a, which LabelRule/x sets.")
	assert.NotContains(t, printed, "LabelRule/x selects", "a rule may defer to others' values of its own key")
}

func TestWhichDaemonSetsAreShutOut(t *testing.T) {
	plan := &pb.NodePlan{Changes: []*pb.NodeChange{
		{Change: &pb.Change{Field: pb.Field_FIELD_TAINT, Key: "gate:NoSchedule", To: new("")}, Nodes: []string{"gpu", "plain"}},
		{Change: &pb.Change{Field: pb.Field_FIELD_TAINT, Key: "hint:PreferNoSchedule", To: new("")}, Nodes: []string{"plain"}},
	}}
	fleet := []*pb.NodeState{
		{Name: "gpu", Kubernetes: &pb.Node{Labels: map[string]string{"gpu": "yes"}, Taints: []*pb.Taint{{Key: "gpu", Effect: "NoSchedule"}}}},
		{Name: "plain", Kubernetes: &pb.Node{Taints: []*pb.Taint{{Key: "node.kubernetes.io/not-ready", Effect: "NoSchedule"}}}},
	}
	const gpus = "tolerations: [{key: gpu, operator: Exists}]"
	for spec, expected := range map[string][]string{
		"":   {"plain"},
		gpus: {"gpu", "plain"},
		gpus + ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}}}": {"gpu"},
		"tolerations: [{key: gate, operator: Exists, effect: NoExecute}]":                                                                                                {"plain"},
		"tolerations: [{key: gate, operator: Exists}]":                                                                                                                   nil,
	} {
		var set appsv1.DaemonSet
		require.NoError(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &set.Spec.Template.Spec))
		var nodes []string
		for _, found := range shutOutBy(findNewTaints(plan, nil, nil), nodesAfterPlan(plan, fleet), []appsv1.DaemonSet{set}) {
			nodes = append(nodes, found.Nodes...)
		}
		assert.Equal(t, expected, nodes, spec)
	}
}

func TestANewGateIsCheckedAgainstDaemonSetsThoughEveryNodePasses(t *testing.T) {
	gate := func(spec string) *structpb.Struct {
		object := &structpb.Struct{}
		require.NoError(t, yaml.Unmarshal([]byte("{kind: ReadinessRule, metadata: {name: g}, spec: {nodeSelector: {matchLabels: {pool: gpu}}, "+spec+"}}"), object))
		return object
	}
	const taint = "taint: {key: gate, effect: NoSchedule}"
	fleet := nodesAfterPlan(nil, []*pb.NodeState{{Name: "gpu", Kubernetes: &pb.Node{Labels: map[string]string{"pool": "gpu"}}}, {Name: "plain"}})
	warned := []shutOut{{DaemonSet: "/", Taint: "gate:NoSchedule", Nodes: []string{"gpu"}, Later: true}}
	for sentence, c := range map[string]struct {
		saved *structpb.Struct
		want  []shutOut
	}{
		"it is new":            {nil, warned},
		"it was a dry run":     {gate(taint + ", dryRun: true"), warned},
		"it had another taint": {gate("taint: {key: other, effect: NoSchedule}"), warned},
		"it is already there":  {gate(taint), nil},
	} {
		taints := findNewTaints(nil, &pb.RuleSet{Rules: []*pb.RuleSet_Rule{{Policy: c.saved}}}, &pb.PlanRequest{Policies: []*structpb.Struct{gate(taint)}})
		assert.Equal(t, c.want, shutOutBy(taints, fleet, []appsv1.DaemonSet{{}}), sentence)
	}
}

func TestAnAttachmentsEditShowsOnlyTheSettingsThatDiffer(t *testing.T) {
	for before, want := range map[string][]string{
		"{\n  \"vlan\": 7,\n  \"ipam\": {\"routes\": [\"a\"]}\n}": {"its settings stay the same"},
		`{"ipam":{"routes":["a","b"]},"vlan":"7"}`:                {`- config.ipam.routes[1] "b"`, `- config.vlan "7"`, "+ config.vlan 7"},
		"{": {`- config "{"`, `+ config.ipam.routes[0] "a"`, "+ config.vlan 7"},
	} {
		lines := diff{}
		lines.addEdit("", settingsOf(&pb.Attachment{Config: before}), settingsOf(&pb.Attachment{Config: `{"ipam":{"routes":["a"]},"vlan":7}`}))
		var got []string
		for _, l := range lines[""] {
			got = append(got, strings.TrimSpace(l.Text))
		}
		assert.Equal(t, want, got, before)
	}
}

func TestWhatIsNotASnapshotIsRefusedInPlainText(t *testing.T) {
	_, _, err := readSnapshot("-", strings.NewReader("nodes: []"))
	assert.ErrorContains(t, err, "- is not a snapshot from `muster nodes -o json`: jsontext: invalid character 'o' in literal null")
}
