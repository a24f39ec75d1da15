package preview

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"sigs.k8s.io/yaml"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var now = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

func object(t *testing.T, kind, spec string) *structpb.Struct {
	t.Helper()
	fields := &structpb.Struct{}
	require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: nodemuster.io/v1alpha1, kind: %s, metadata: {name: x}, spec: %s}", kind, spec), fields))
	return fields
}

func compile(t *testing.T, policies ...*structpb.Struct) (*Unsaved, error) {
	t.Helper()
	return Compile(t.Context(), &pb.PlanRequest{Policies: policies}, ownership.DefaultAllowedDomains())
}

func TestBadPoliciesAreRefused(t *testing.T) {
	const gate = "checks: [{name: c, expression: 'true'}], taint: {key: a.com/b, effect: NoSchedule}"
	for sentence, c := range map[string]struct{ kind, spec, message string }{
		"an unknown kind":        {"Pod", "{}", `kind "Pod" is not`},
		"an unknown field":       {"LabelRule", "{wen: 'true', labels: [{key: a, value: b}]}", `unknown field "spec.wen"`},
		"a value off the list":   {"ReadinessRule", "{enforcementMode: once, " + gate + "}", `spec.enforcementMode: Unsupported value: "once"`},
		"a rule across fields":   {"LabelRule", "{labels: [{key: a}]}", "spec.labels[0]: Invalid value"},
		"a duration with no end": {"ReadinessRule", "{failAfter: '5', " + gate + "}", "spec.failAfter"},
		"a bad percentage":       {"ReadinessRule", "{maxUnavailable: 120%, " + gate + "}", "spec.maxUnavailable"},
		"a key listed twice":     {"LabelRule", "{labels: [{key: a, value: b}, {key: a, value: c}]}", "spec.labels[1]: Duplicate value"},
		"a reserved key":         {"LabelRule", "{labels: [{key: kubernetes.io/os, value: b}]}", "spec.labels[0].key: \"kubernetes.io/os\" is reserved"},
		"a bad expression":       {"DevicePool", "{select: device.nics, resourceName: a.com/b}", "spec.select: 1:7: undefined field 'nics'"},
		"a bad cleanup":          {"CleanupPolicy", "{target: {apiVersion: v1, kind: Secret}, nodeName: 'object.'}", "nodeName: 1:8"},
		"a vlan on a trunk":      {"DeviceNetwork", "{ovs: {bridge: br0, vlan: 1, trunk: [{id: 2}]}}", "set vlan or trunk"},
		"a network of two types": {"DeviceNetwork", "{resourceName: a.com/b, sriov: {}, ovs: {}}", "exactly one"},
	} {
		t.Run(sentence, func(t *testing.T) {
			_, err := compile(t, object(t, c.kind, c.spec))
			require.ErrorContains(t, err, "policies[0]: ")
			assert.ErrorContains(t, err, c.message)
		})
	}
}

func TestOfSeveralFaultsTheSameOneIsNamed(t *testing.T) {
	for range 20 {
		_, err := compile(t, object(t, "DevicePool", "{select: 1, resourceName: 2, dryRun: 3, count: a}"))
		require.ErrorContains(t, err, "spec.count in body must be of type integer")
	}
}

func TestAPolicyGivenTwiceMustAgree(t *testing.T) {
	one, other := object(t, "LabelRule", "{when: null, labels: [{key: a, value: b}]}"), object(t, "LabelRule", "{labels: [{key: a, value: c}]}")
	unsaved, err := compile(t, one, one)
	require.NoError(t, err)
	assert.Len(t, unsaved.Rules, 1)
	_, err = compile(t, one, other)
	assert.EqualError(t, err, "policies[1]: LabelRule/x is defined differently in policies[0]")
}

func newNode(name, record string, taints ...*pb.Taint) node.Facts {
	n := &pb.Node{Name: name, Uid: name, Created: timestamppb.New(now.Add(-time.Hour)), Taints: taints}
	if record != "" {
		n.Annotations = map[string]string{ownership.RecordAnnotation: fmt.Sprintf(`{"v": 1, "node": %q, "rules": {"ReadinessRule/x": %s}}`, name, record)}
	}
	return node.Facts{Node: node.NewNode(n, nil)}
}

// plan edits the gate x, which was saved with the UID "saved".
func plan(t *testing.T, spec string, fleet ...node.Facts) *pb.NodePlan {
	t.Helper()
	unsaved, err := compile(t, object(t, "ReadinessRule",
		"{conditions: [{type: Fine, requiredStatus: 'True'}], taint: {key: a.com/b, effect: NoSchedule}, "+spec+"}"))
	require.NoError(t, err)
	saved := unsaved.Rules[0].Enforced(unsaved.Rules[0].Meta())
	saved.UID, saved.Created = "saved", now.Add(-time.Minute)
	made, err := Nodes(t.Context(), slices.Values(fleet), unsaved.Over(node.NewRules([]*node.Rule{saved}, node.Options{}), now), Budgets{}, now)
	require.NoError(t, err)
	return made
}

func TestABudgetCountsClosedNodesAndGoesByName(t *testing.T) {
	closed := newNode("e", `{"keys": ["taint:a.com/b:NoSchedule"], "gate": {"uid": "saved", "closed": {"since": "2030-01-01T00:00:00Z", "tripped": true}}}`,
		&pb.Taint{Key: "a.com/b", Effect: "NoSchedule"})
	made := plan(t, "dryRun: true, failAfter: 1h, maxUnavailable: 50%", newNode("a", ""), newNode("b", ""), newNode("c", ""), newNode("d", ""), closed)
	require.Len(t, made.GetChanges(), 1)
	assert.Equal(t, []string{"a", "b"}, made.GetChanges()[0].GetNodes())
	require.Len(t, made.GetProblems(), 1)
	assert.Equal(t, []string{"c", "d"}, made.GetProblems()[0].GetNodes())
}

func TestAnEditKeepsARulesMarkers(t *testing.T) {
	made := plan(t, "enforcementMode: bootstrap-only", newNode("never-passed", ""), newNode("passed", `{"gate": {"uid": "saved", "passed": true}}`))
	require.Len(t, made.GetChanges(), 1)
	assert.Equal(t, []string{"never-passed"}, made.GetChanges()[0].GetNodes())
}

func TestAPartialSnapshotIsRefused(t *testing.T) {
	whole := func(nodes ...*pb.NodeState) *pb.ListNodesResponse {
		return &pb.ListNodesResponse{Time: timestamppb.New(now), Rules: &pb.RuleSet{}, Nodes: nodes}
	}
	page, a := whole(), &pb.NodeState{Kubernetes: &pb.Node{Name: "a"}}
	page.NextPageToken = "more"
	for message, listing := range map[string]*pb.ListNodesResponse{
		"lacks the time or the rules": {},
		"only one page":               page,
		"not in the full view":        whole(&pb.NodeState{Kubernetes: a.GetKubernetes(), Hardware: &pb.Hardware{}}),
		"listed twice":                whole(a, a),
		"out of range":                whole(&pb.NodeState{Kubernetes: a.GetKubernetes(), Observed: `{"devices":[{"model":"10de:2330","unplaced":1000000}]}`}),
	} {
		_, err := NewSnapshot(listing)
		assert.ErrorContains(t, err, message)
	}
}
