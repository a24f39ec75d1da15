package schema

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/schema"
)

// clashes are specs that break the rules which no change to a single field of a valid policy can break.
var clashes = map[v1alpha1.Kind][]string{
	v1alpha1.KindDeviceNetwork: {
		"{ovs: {bridge: br0, vlan: 1, trunk: [{id: 2}]}}",
		"{hostDevice: {device: eth1, pciAddress: '0000:3b:00.0'}}",
		"{resourceName: a.com/b, hostDevice: {device: eth1}}",
	},
}

// candidate is a policy that may or may not be valid.
type candidate struct {
	name   string
	object *unstructured.Unstructured
}

// candidates returns the valid policies of one kind, every mutation of them, and the clashes.
func candidates(t *testing.T, kind v1alpha1.Kind) (all []candidate) {
	text, err := os.ReadFile("testdata/policies.yaml")
	require.NoError(t, err)
	for document := range strings.SplitSeq(string(text), "\n---") {
		valid := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(document), &valid.Object))
		if valid.GetKind() != string(kind) {
			continue
		}
		require.NoError(t, schema.Admit(valid.DeepCopy()))
		add := func(change, field string, value any) {
			object := valid.DeepCopy()
			object.Object[field] = runtime.DeepCopyJSONValue(value)
			all = append(all, candidate{valid.GetName() + ": " + change, object})
		}
		add("unchanged", "kind", valid.GetKind())
		add("a further field", "surplus", "a")
		for _, field := range []string{"metadata", "spec", "status"} {
			for _, m := range mutate(field, valid.Object[field]) {
				add(m.change, field, m.value)
			}
		}
		for _, clash := range clashes[kind] {
			var spec map[string]any
			require.NoError(t, yaml.Unmarshal([]byte("spec: "+clash), &spec))
			add(clash, "spec", spec["spec"])
		}
	}
	require.NotEmpty(t, all, "testdata/policies.yaml needs a %s", kind)
	return all
}

// redundant matches the faults that the API server adds to a clearer one about the same value.
var redundant = regexp.MustCompile(`must be an object for an array of list-type map|must validate at least one schema \(anyOf\)|` +
	`spec\.max(Unavailable|Removals|MissingNodes) in body must be of type integer:|\(default format\) in spec\.max(Unavailable|Removals|MissingNodes)`)

// wantedError is the error that Admit should give for the faults that the oracle found.
func wantedError(object *unstructured.Unstructured, faults []string) string {
	faults = slices.DeleteFunc(faults, redundant.MatchString)
	if len(faults) > 5 {
		faults = append(faults[:5], fmt.Sprintf("and %d more", len(faults)-5))
	}
	return object.GetKind() + "/" + object.GetName() + ": " + strings.Join(faults, "; ")
}

func TestFaultsAndDefaultsAreThoseOfTheAPIServersLibraries(t *testing.T) {
	for _, info := range v1alpha1.Kinds {
		t.Run(string(info.Kind), func(t *testing.T) {
			oracle := newOracle(t, info.Kind)
			var refusals strings.Builder
			for _, c := range candidates(t, info.Kind) {
				ours, theirs := c.object.DeepCopy(), c.object.DeepCopy()
				err, faults := schema.Admit(ours), oracle.admit(t.Context(), theirs)
				if len(faults) == 0 {
					require.NoError(t, err, c.name)
					assert.Equal(t, theirs, ours, c.name)
					continue
				}
				fmt.Fprintln(&refusals, err)
				// Where a rule cannot be evaluated, we give the rule's message without CEL's error before it.
				if _, message, failed := strings.Cut(faults[0], " evaluating rule: "); failed {
					assert.ErrorContains(t, err, message, c.name)
				} else {
					assert.EqualError(t, err, wantedError(theirs, faults), c.name)
				}
			}
			visit(oracle.structural, func(s *structuralschema.Structural) {
				for _, rule := range s.XValidations {
					assert.Contains(t, refusals.String(), rule.Message, "no candidate breaks the rule %q", rule.Message)
				}
			})
		})
	}
}

func TestARealAPIServerGivesTheSameVerdictAndSpec(t *testing.T) {
	cluster := testenv.Start(t)
	for _, info := range v1alpha1.Kinds {
		t.Run(string(info.Kind), func(t *testing.T) {
			namespace := ""
			if info.Namespaced {
				namespace = metav1.NamespaceDefault
			}
			policies := cluster.Dynamic.Resource(info.Kind.Resource()).Namespace(namespace)
			for _, c := range candidates(t, info.Kind) {
				// A namespace other than the request's is refused for that alone.
				if strings.Contains(c.name, "metadata.namespace =") {
					continue
				}
				stored, refusal := policies.Create(t.Context(), c.object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
				err := schema.Admit(c.object)
				// The API server's current libraries refuse an integer that overflows its format, but Kubernetes 1.34 does not.
				if refusal == nil && err != nil && strings.Contains(err.Error(), "with format int32") {
					continue
				}
				if assert.Equal(t, refusal == nil, err == nil, "%s\ntheirs: %v\nours: %v", c.name, refusal, err) && err == nil {
					assert.Equal(t, stored.Object["spec"], c.object.Object["spec"], c.name)
				}
			}
		})
	}
}

// A CRD that starts to use one of these features needs internal/schema to learn it first.
func TestTheCRDsUseOnlyFeaturesThatAreImplemented(t *testing.T) {
	for _, info := range v1alpha1.Kinds {
		visit(newOracle(t, info.Kind).structural, func(s *structuralschema.Structural) {
			assert.False(t, s.Nullable || s.XEmbeddedResource, "%s has a nullable field or an embedded resource", info.Kind)
			for _, rule := range s.XValidations {
				assert.Empty(t, rule.MessageExpression+rule.FieldPath, rule.Rule)
				assert.Nil(t, rule.Reason, rule.Rule)
				assert.Equal(t, strings.Contains(rule.Rule, "oldSelf"), rule.OptionalOldSelf != nil && *rule.OptionalOldSelf, rule.Rule)
			}
		})
	}
}

// visit calls f for every level of a schema.
func visit(root *structuralschema.Structural, f func(*structuralschema.Structural)) {
	visitor := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) bool { f(s); return false }}
	visitor.Visit(root)
}
