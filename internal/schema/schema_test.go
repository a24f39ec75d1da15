package schema

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func gate(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("apiVersion: nodemuster.io/v1alpha1\nkind: ReadinessRule\nmetadata: {name: x}\nspec: "+spec), &object.Object))
	return object
}

func TestWhatAnErrorSays(t *testing.T) {
	const check, taint = "checks: [{name: c, expression: 'true'}]", "taint: {key: a, effect: NoSchedule}"
	for sentence, c := range map[string]struct{ spec, want string }{
		"five faults are listed and the rest are counted": {
			"{g: 1, f: 1, e: 1, d: 1, c: 1, b: 1, a: 1}",
			`unknown field "spec.a"; unknown field "spec.b"; unknown field "spec.c"; unknown field "spec.d"; unknown field "spec.e"; and 2 more`,
		},
		"a list in the place of an object is a wrong type": {
			"{" + check + ", taint: [{key: a}]}",
			`spec.taint: Invalid value: "array": spec.taint in body must be of type object: "array"`,
		},
		"a number or a percentage names both types": {
			"{" + check + ", " + taint + ", maxUnavailable: true}",
			`spec.maxUnavailable: Invalid value: "boolean": spec.maxUnavailable in body must be of type integer,string: "boolean"`,
		},
	} {
		t.Run(sentence, func(t *testing.T) { assert.EqualError(t, Admit(gate(t, c.spec)), "ReadinessRule/x: "+c.want) })
	}
}

func TestAHugeValueIsNotQuotedWhole(t *testing.T) {
	err := Admit(gate(t, "{taint: {key: a, effect: "+strings.Repeat("é", 1<<20)+"}}"))
	require.ErrorContains(t, err, `spec.taint.effect: Unsupported value: "éé`)
	require.ErrorContains(t, err, `éé": supported values: "NoSchedule"`)
	assert.Less(t, len(err.Error()), 2*longestFault)
}

func TestASetMayNotRepeatAnItem(t *testing.T) {
	s := &structural{Properties: map[string]*structural{"names": {ListType: "set"}}}
	faults := s.checkDuplicates(map[string]any{"names": []any{"a", "b", "a", "a"}})
	assert.EqualError(t, faults.ToAggregate(), `names[2]: Duplicate value: "a"`)
}

func TestNoProgramLinksTheAPIServerOrASecondCEL(t *testing.T) {
	for _, program := range []string{"muster", "muster-planner", "muster-executor"} {
		listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "../../cmd/"+program).Output()
		require.NoError(t, err)
		modules := strings.Fields(string(listed))
		assert.Equal(t, program != "muster-executor", slices.Contains(modules, "cel.dev/cel-go"), program)
		for _, unwanted := range []string{"k8s.io/apiextensions-apiserver", "k8s.io/apiserver", "github.com/google/cel-go"} {
			assert.NotContains(t, modules, unwanted, program)
		}
	}
}
