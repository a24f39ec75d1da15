package expr

import (
	"slices"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// filled repeats a part between two others as often as an expression has room for.
func filled(before, part, after string) string {
	return before + strings.Repeat(part, (MaxSourceBytes-len(before)-len(after))/len(part)) + after
}

// repeated is filled for a part that would otherwise pass the limit on nodes.
func repeated(before, part string, nodes int, after string) string {
	return before + strings.Repeat(part, (maxNodes-200)/nodes) + after
}

func TestTheNumberOfNodesIsLimited(t *testing.T) {
	list := func(elements int) string { return "[" + strings.Repeat("1,", elements) + "]" }
	_, err := Compile(list(maxNodes-1), NodeScope, JSON)
	require.NoError(t, err)
	_, err = Compile(list(maxNodes), NodeScope, JSON)
	require.EqualError(t, err, "the expression has 2001 names, literals and operators, with its macros written out; the limit is 2000")
}

func sizeOf(t *types.Type) (size int) {
	for _, parameter := range t.Parameters() {
		size += sizeOf(parameter)
	}
	return size + min(1, len(t.Parameters()))
}

func TestLargeTypesAreRefused(t *testing.T) {
	for sentence, source := range map[string]string{
		"literals":               strings.Repeat("[", 11) + "1" + strings.Repeat("]", 11),
		"a chain of maps":        "[1]" + strings.Repeat(".map(x, [x])", 10),
		"keys that double":       "[1]" + strings.Repeat(".map(x, {x: x})", 4),
		"variables":              grown("1", "[a]", 11, "a"),
		"optionals":              grown("1", "optional.of(a)", 11, "a"),
		"types":                  grown("1", "type(a)", 11, "a"),
		"optMap":                 "optional.of(1)" + strings.Repeat(".optMap(x, [x])", 11),
		"through other calls":    grown("[1]", "[true ? a.reverse() + a : a][?0].value().map(x, [x]).sortBy(x, 1)", 10, "a"),
		"inside a message":       "google.protobuf.ListValue{values: " + grown("1", "[a]", 11, "a") + "}",
		"inside a predicate":     "gpus.exists_one(g, " + grown("g", "[a]", 11, "a == a") + ")",
		"halves that are joined": "[{[]: [[[[[1]]]]]}, {[[[[[1]]]]]: []}]",
	} {
		_, err := Compile(source, NodeScope, JSON)
		assert.Regexp(t, `^1:\d+: lists, maps and optionals are nested too deeply; the limit is 10 in the type of one value$`, err, sentence)
	}
}

func TestTheLimitIsOnOneValueAndNotOnTheExpression(t *testing.T) {
	for _, source := range []string{
		strings.Repeat("[", 10) + "1" + strings.Repeat("]", 10),
		"gpus" + strings.Repeat(".filter(g, true).map(g, g)", 80),
		filled("[", `size(gpus) > 0 ? {node.name: "a"} : {}, `, "{}].merge()"),
		filled("[]", ` + (size(gpus) > 0 ? ["a"] : [])`, ""),
		`{"a": {"b": nics.map(n, {"c": n.nic.interfaces.map(i, {"d": i.addresses.map(a, {"e": a})})})}}`,
	} {
		_, err := Compile(source, NodeScope, JSON)
		assert.NoError(t, err, source)
	}
}

// The checker infers the type of such a variable from its uses, and each of these would double it.
func TestNoVariableHasATypeThatItsUsesCanGrow(t *testing.T) {
	for empty, use := range map[string]string{
		"{}": "b[a] == a", "[]": "b == [{a: a}]", "optional.none()": "b == optional.of({a: a})", "dyn(1).reverse()": "b == [{a: a}]",
		`[1, ""][0].distinct()`: "b == [{a: a}]", "[] + dyn(1)": "b == [{a: a}]", "true ? [] : []": "b == [{a: a}]",
		"math.least(1, 2.0).slice(0, 1)": "b == [{a: a}]",
	} {
		source := "cel.bind(a, 1, " + strings.Repeat("cel.bind(b, "+empty+", "+use+" && cel.bind(a, b, ", 8) + "true" + strings.Repeat(")", 17)
		program, err := Compile(source, NodeScope, Bool)
		require.NoError(t, err, empty)
		for _, found := range program.checked.TypeMap() {
			require.LessOrEqual(t, sizeOf(found), 2, empty)
		}
	}
	for _, source := range []string{`![].exists(x, x == "a")`, `[gpus, nics].flatten().exists(d, d.vendorId == "15b3" && d.nic.rdmaPorts[0].rateGbps == 400)`} {
		program, err := Compile(source, NodeScope, Bool)
		require.NoError(t, err)
		holds, err := program.Bool(server(t, "aa"))
		require.NoError(t, err)
		require.True(t, holds, source)
	}
	_, err := Compile(`(true ? gpus.slice(0, 1) : []).all(g, g.mistyped)`, NodeScope, Bool)
	require.ErrorContains(t, err, "undefined field 'mistyped'", "a variable whose type is known keeps it")
}

func TestEveryGenericFunctionIsAccountedFor(t *testing.T) {
	env, err := NodeScope.env()
	require.NoError(t, err)
	known := slices.Concat(wrappingFunctions, typeKeepingMethods, typeKeepingOperators, []string{"none", visibleFunction, "cel.@block"})
	var isGeneric func(*types.Type) bool
	isGeneric = func(t *types.Type) bool {
		return t.Kind() == types.TypeParamKind || slices.ContainsFunc(t.Parameters(), isGeneric)
	}
	for name, function := range env.Functions() {
		for _, overload := range function.OverloadDecls() {
			if isGeneric(overload.ResultType()) {
				assert.Contains(t, known, strings.TrimPrefix(name, "optional."))
			}
			if overload.ResultType().Kind() == types.DynKind && name != visibleFunction {
				assert.Contains(t, dynamicFunctions, name)
			}
		}
	}
}

func TestLargePatternsAreRefused(t *testing.T) {
	for sentence, source := range map[string]string{
		"a long group, repeated": filled(`node.name.matches("(`, "a", `){500}")`),
		"behind a conversion":    filled(`node.name.matches(string("(`, "a", `){500}"))`),
		"many small ones":        filled("", `matches(node.name, "a{1000}") || `, "true"),
		"Unicode classes":        filled(`node.name.matches(r"(?i)`, `\pL`, `")`),
		"wide ranges":            filled(`node.name.matches(r"(?i)`, `[B-\x{1E942}]`, `")`),
	} {
		_, err := Compile(source, NodeScope, Bool)
		require.ErrorContains(t, err, "the regular expressions are too large; the limit is 10000 steps", sentence)
	}
	program, err := Compile(filled(`"".matches(node.name + "(`, "a", `){500}")`), NodeScope, Bool)
	require.NoError(t, err)
	_, err = program.Bool(server(t, "aa"))
	require.ErrorIs(t, err, ErrTooCostly)
}

// BenchmarkSlowestCompile has the slowest expressions that are known to be within the limits, or to be refused late.
func BenchmarkSlowestCompile(b *testing.B) {
	deep := "cel.bind(a, " + strings.Repeat("[", 10) + "1" + strings.Repeat("]", 10) + ", "
	wide := "cel.bind(a, [1].map(x, {x: x}).map(x, {x: x}).map(x, {x: x}).map(x, [[x]]), "
	for name, source := range map[string]string{
		"ordinary":     `gpus.all(g, g.nearest(nics).exists(n, n.nic.rdmaPorts.exists(p, p.active)))`,
		"deep type":    repeated(deep, "a+a+a+a+a+a+a+a==a||", 18, "true)"),
		"wide type":    repeated(wide, "a+a+a+a+a+a+a+a==a||", 18, "true)"),
		"indexes":      repeated(wide, "a[0][0][0]==a[0][0][0]||", 16, "true)"),
		"sums":         repeated("", "1+1+1+1+1+1+1+1<1||", 18, "true"),
		"devices":      filled("", "gpus+gpus+gpus==gpus||", "true"),
		"macros":       repeated("", "gpus.all(g,true)||", 11, "true"),
		"empty lists":  repeated("", "[]+[]+[]+[]==[]||", 10, "true"),
		"parentheses":  strings.Repeat("(", 240) + "true" + strings.Repeat(")", 240),
		"conditionals": filled("", strings.Repeat("(true?", 40)+"true"+strings.Repeat(":true)", 40)+"||", "true"),
		"selections":   filled("", "node"+strings.Repeat(".a", 200)+"||", "true"),
		"unknown":      repeated("", "zq+zq+zq+zq||", 8, "true"),
		"negations":    filled("", "!-", "true"),
		"syntax":       filled("", "a.b{[(?", ""),
		"bad patterns": filled("", `"".matches("(")||`, "true"),
		"patterns":     filled("", `node.name.matches("a{70}")||`, "true"),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = Compile(source, NodeScope, Bool)
			}
		})
	}
}
