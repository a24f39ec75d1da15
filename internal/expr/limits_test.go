package expr

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/stretchr/testify/require"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// grown is a use of `a`, after it has been replaced by step so many times.
func grown(first, step string, times int, use string) string {
	return "cel.bind(a, " + first + ", " + strings.Repeat("cel.bind(a, "+step+", ", times) + use + strings.Repeat(")", times+1)
}

func TestCostIsLimited(t *testing.T) {
	program, err := Compile("lists.range(4000).all(a, lists.range(4000).all(b, a + b >= 0))", NodeScope, Bool)
	require.NoError(t, err)
	_, err = program.Bool(server(t, "aa"))
	require.EqualError(t, err, "the expression passed its cost limit of 250000")

	program, err = Compile("lists.range(4000).all(a, lists.range(2).all(b, a + b >= 0))", DeviceScope, Bool)
	require.NoError(t, err)
	_, err = program.Bool(server(t, "aa"))
	require.NoError(t, err)
	_, err = program.Select(server(t, "aa"))
	require.ErrorIs(t, err, ErrTooCostly, "a pool's devices share one limit")
}

// Each of these costs little in CEL's units, and would take gigabytes or hours.
func TestACallIsMeteredBeforeItRuns(t *testing.T) {
	text := func(use string) string { return grown(`"aaaaaaaaaaaaaaaa"`, "a + a", 14, use) }
	tree := func(use string) string { return grown("dyn([1])", "dyn([a, a])", 40, use) }
	for sentence, source := range map[string]string{
		"a replacement as long as the text": text(`a.replace("a", a)`),
		"a long replacement, written out":   text(`a.replace("a", "` + strings.Repeat("b", 3000) + `")`),
		"one text joined many times":        text(`lists.range(4096).map(i, a).join()`),
		"a long separator":                  text(`lists.range(4096).map(i, "").join(a)`),
		"one text formatted many times":     text(`"%s".format([lists.range(4096).map(i, a)])`),
		"one text measured many times":      text(`lists.range(4096).all(i, size(a) > 0)`),
		"a short pattern of many steps":     text(`a.matches("(a{1,30}){1,30}b")`),
		"a pattern that is computed":        text(`a.matches("(a{1,30}){1,30}" + node.name)`),
		"a list added to itself":            grown(`["`+strings.Repeat("b", 100)+`"]`, "a + a", 40, `"" in a`),
		"devices added to themselves":       grown("devices", "a + a", 40, "device in a"),
		"every pair of a long list":         `lists.range(4096).distinct()`,
		"a tree compared":                   tree(`a[?0] == {"k": a}.?k`),
		"a tree flattened":                  tree(`a.flatten(50)`),
		"a tree in a message":               tree(`google.protobuf.ListValue{values: a} == []`),
		"a tree as the result":              tree(`a`),
		"an excess that || would absorb":    text(`a.replace("a", a) == "" || true`),
	} {
		t.Run(sentence, func(t *testing.T) {
			program, err := Compile(source, DeviceScope, JSON)
			require.NoError(t, err)
			_, err = program.Map(server(t, "aa"), []int{0})
			require.ErrorContains(t, err, "the expression passed its cost limit of 16 MiB of text and lists handled")
		})
	}
}

func TestTheMeterAllowsAllOfItsLimit(t *testing.T) {
	program, err := Compile("size(object.text) > 0", ObjectScope, Bool)
	require.NoError(t, err)
	text := strings.Repeat("x", maxHandledBytes-valueBytes)
	_, err = program.Bool(&Input{Object: map[string]any{"text": text}})
	require.NoError(t, err)
	_, err = program.Bool(&Input{Object: map[string]any{"text": text + "x"}})
	require.ErrorIs(t, err, ErrTooCostly)
}

func TestAPoolCanSearchHundredsOfDevicesForEach(t *testing.T) {
	inventory := &pb.Inventory{}
	for i := range 400 {
		inventory.Devices = append(inventory.Devices, &pb.Device{
			PciAddress: strconv.Itoa(i), ProductName: strings.Repeat("x", 200), Kind: &pb.Device_Nic{Nic: &pb.Nic{}},
		})
	}
	m, err := machine.New(inventory)
	require.NoError(t, err)
	for source, want := range map[string]int{"device in nics": 400, "device in gpus + nics": 400, "device in nics.slice(0, 8)": 8} {
		program, err := Compile(source, DeviceScope, Bool)
		require.NoError(t, err)
		selected, err := program.Select(&Input{Machine: m, Compared: baseline.Baseline{}.Compare(m)})
		require.NoError(t, err, source)
		require.Len(t, selected, want)
	}
}

func TestTheMeterHidesNoBadLiteralFromTheCompiler(t *testing.T) {
	for source, want := range map[string]string{
		`timestamp(object.t) + duration("1d") > timestamp(object.u)`: "Duration",
		`timestamp(object.t) < timestamp("2030-01-01")`:              "imestamp",
	} {
		_, err := Compile(source, ObjectScope, Bool)
		require.ErrorContains(t, err, want, source)
	}
}

// FuzzExpression wants the meter, the omission of identities and the hiding of fields to change no answer.
func FuzzExpression(f *testing.F) {
	for _, seed := range truths {
		f.Add(seed)
	}
	f.Add(`node.name.replace(node.name, nics[0].nic.interfaces[0].mac).matches("a+") ? [node.?name.orValue("")].join("") in ["a"] : false`)
	f.Add(`sets.contains(devices, gpus + nics.distinct()) && {node.name: [1]}[?"a"].or(optional.of([2])).value() == [size("%s".format([node.name]))]`)
	f.Add(`size(node.labels["zo" + "ne"]) == size([[1], [2]][size(gpus)][0] > 1 ? "a" : node.name) && {"a": "b"}[node.name] + "c" == "bc"`)
	env, err := NodeScope.env()
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, source string) {
		program, err := Compile(source, NodeScope, Bool)
		if err != nil {
			require.NotContains(t, err.Error(), "attribute decoration")
			return
		}
		got, err := program.Bool(server(t, "aa"))
		if errors.Is(err, ErrTooCostly) {
			return
		}
		checked, _ := env.Compile(source)
		plain, plainErr := env.Program(checked, cel.EvalOptions(cel.OptOptimize))
		require.NoError(t, plainErr)
		in := server(t, "aa")
		variables := &activation{Input: in, view: in.view(baseline.Assumption{}, true)}
		want, _, _ := plain.Eval(variables)
		require.Equal(t, want == types.True || want == types.False, err == nil, "%v, but %v", want, err)
		require.Equal(t, want == types.True, got)

		hiding, err := program.hiding()
		require.NoError(t, err)
		if same, _, err := hiding.Eval(variables); err == nil {
			require.Equal(t, want, same, "with no field hidden")
		}
		findings, err := program.Explain(in, baseline.Assumption{})
		require.NoError(t, err)
		for _, finding := range findings {
			require.False(t, finding.isEmpty())
		}
	})
}
