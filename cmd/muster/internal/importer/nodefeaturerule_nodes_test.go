package importer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// inventories returns the machines in testdata, by their nodes' names.
func inventories(t *testing.T) map[string]*pb.Inventory {
	var texts map[string]json.RawMessage
	require.NoError(t, yaml.Unmarshal([]byte(file(t, "machines.yaml")), &texts))
	all := map[string]*pb.Inventory{}
	for name, text := range texts {
		all[name] = &pb.Inventory{}
		require.NoError(t, protojson.Unmarshal(text, all[name]), name)
	}
	return all
}

// enforce compiles imported policies as if none were a dry run, and returns the names of those that are.
func enforce(t *testing.T, imported string) (rules []*node.Rule, dryRuns []string) {
	allowed := append(ownership.DefaultAllowedDomains(), "profile.node.kubernetes.io")
	for text := range strings.SplitSeq("\n"+imported, "\n---\n") {
		var labels v1alpha1.LabelRule
		var gate v1alpha1.ReadinessRule
		var rule *node.Rule
		switch {
		case strings.TrimSpace(text) == "":
			continue
		case strings.Contains(text, "\nkind: LabelRule\n"):
			require.NoError(t, yaml.UnmarshalStrict([]byte(text), &labels))
			rule = node.CompileLabelRule(&labels, allowed)
		default:
			require.NoError(t, yaml.UnmarshalStrict([]byte(text), &gate))
			rule = node.CompileReadinessRule(&gate, allowed)
		}
		require.NoError(t, rule.Err, text)
		if rule.DryRun {
			dryRuns = append(dryRuns, rule.Name)
		}
		meta := rule.Meta()
		meta.UID = types.UID(rule.ID)
		rules = append(rules, rule.Enforced(meta))
	}
	return rules, dryRuns
}

// decide returns what the rules put on a bare node, sorted, with a line for each rule that fails or cannot tell.
func decide(t *testing.T, rules []*node.Rule, name string, inventory *pb.Inventory) []string {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	m, err := machine.New(proto.CloneOf(inventory))
	require.NoError(t, err)
	facts := node.Facts{Node: node.NewNode(&pb.Node{Name: name, Uid: "uid", Created: timestamppb.New(now)}, nil), Machine: m, ReportedAt: now}
	options := node.Options{Allowed: append(ownership.DefaultAllowedDomains(), "profile.node.kubernetes.io")}
	decision := node.Decide(facts, node.NewRules(slices.Clone(rules), options), now)
	lines := map[string]bool{}
	for _, change := range decision.Changes {
		key := ownership.Key{Field: change.GetField(), Name: strings.TrimPrefix(change.GetKey(), "feature.node.kubernetes.io/")}
		lines[strings.TrimPrefix(key.String(), "label ")+"="+change.GetTo()] = true
	}
	for _, verdict := range decision.Verdicts {
		if verdict.State == node.Failed || verdict.State == node.Unknown {
			lines[fmt.Sprintf("%s is %s: %s", verdict.Rule.ID, verdict.State, verdict.Message)] = true
		}
	}
	return slices.Sorted(maps.Keys(lines))
}
