package importer

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

type featureRuleCase struct {
	Name  string          `json:"name"`
	Rules json.RawMessage `json:"rules"`
	// NFD is what NFD puts on each node, and Lacks the part of that which the dry run leaves out when it is enforced.
	NFD    map[string][]string `json:"nfd"`
	Lacks  map[string][]string `json:"lacks"`
	DryRun string              `json:"dryRun"`
}

func featureRuleCases(tb testing.TB) (cases []featureRuleCase) {
	require.NoError(tb, yaml.UnmarshalStrict([]byte(file(tb, "nodefeaturerules.yaml")), &cases))
	return cases
}

func featureRule(name, rules string) string {
	return "---\napiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeatureRule\nmetadata: {name: " + name + "}\nspec: {rules: " + rules + "}\n"
}

func TestImportedRulesAgreeWithNFD(t *testing.T) {
	machines := inventories(t)
	for _, test := range featureRuleCases(t) {
		t.Run(test.Name, func(t *testing.T) {
			stdout, stderr, err := run(featureRule("test", string(test.Rules)))
			require.NoError(t, err)
			rules, dryRuns := enforce(t, stdout)
			if test.DryRun == "" {
				assert.Empty(t, dryRuns, stderr)
			} else {
				assert.Len(t, dryRuns, len(rules))
				assert.Contains(t, stderr, test.DryRun)
				assert.Contains(t, stdout, test.DryRun)
			}
			require.Len(t, test.NFD, len(machines))
			for name, inventory := range machines {
				want := slices.DeleteFunc(test.NFD[name], func(line string) bool { return slices.Contains(test.Lacks[name], line) })
				assert.ElementsMatch(t, want, decide(t, rules, name, inventory), "on %s, from\n%s", name, stdout)
			}
		})
	}
}

func TestTheCELIsReadable(t *testing.T) {
	stdout, _, err := run(file(t, "nodefeaturerule-old.yaml"), "--take-over")
	require.NoError(t, err)
	assert.Equal(t, file(t, "nodefeaturerule-new.yaml"), stdout)
}

const onGPUs = `matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de]}}}]`

func TestObjectsAreTakenInTheOrderOfTheirNames(t *testing.T) {
	stdout, stderr, err := run(
		featureRule("b", `[{name: r, labels: {tier: high}, matchFeatures: [{feature: rule.matched, matchExpressions: {gpu: {op: IsTrue}}}]}]`) +
			featureRule("a", `[{name: default, labels: {tier: low}}, {name: gpu, vars: {gpu: "true"}, `+onGPUs+`}]`))
	require.NoError(t, err)
	assert.Empty(t, stderr)
	rules, _ := enforce(t, stdout)
	machines := inventories(t)
	assert.Equal(t, []string{"tier=high"}, decide(t, rules, "gpu", machines["gpu"]))
	assert.Equal(t, []string{"tier=low"}, decide(t, rules, "vm", machines["vm"]))
}

// doubling returns rules of which each refers twice to the one before.
func doubling(count int) string {
	rules := `{name: r0, vars: {v0: "true"}, ` + onGPUs + `}`
	for i := 1; i <= count; i++ {
		alternative := `{matchFeatures: [{feature: kernel.config, matchExpressions: {%s%d: {op: Exists}}}, {feature: rule.matched, matchExpressions: {v%d: {op: %s}}}]}`
		rules += fmt.Sprintf(`, {name: r%d, vars: {v%[1]d: "true"}, matchAny: [%s, %s]}`, i,
			fmt.Sprintf(alternative, "A", i, i-1, "Exists"), fmt.Sprintf(alternative, "B", i, i-1, "DoesNotExist"))
	}
	return fmt.Sprintf(`[%s, {name: last, labels: {a: b}, matchFeatures: [{feature: rule.matched, matchExpressions: {v%d: {op: Exists}}}]}]`, rules, count)
}

func TestFeatureRulesThatMustNotBeEnforcedAsTheyAre(t *testing.T) {
	for note, rules := range map[string]string{
		"spec.rules[0].matchFeature has no counterpart": `[{name: r, labels: {a: b}, matchFeature: []}]`,
		"its CEL would be longer than 4096 bytes":       doubling(60),
		"a key's domain is computed":                    `[{name: r, labelsTemplate: "{{ (first .pci.device).vendor }}.example.com/a=b", ` + onGPUs + `}]`,
		"which is not a whole number":                   `[{name: r, extendedResources: {example.com/a: "1e999999999"}}]`,
	} {
		t.Run(note, func(t *testing.T) {
			stdout, stderr, err := run(featureRule("test", rules))
			require.NoError(t, err)
			assert.Contains(t, stderr, note)
			compiled, dryRuns := enforce(t, stdout)
			assert.Len(t, dryRuns, 1)
			assert.Empty(t, decide(t, compiled, "gpu", inventories(t)["gpu"]))
		})
	}
}

func TestWhatAFeatureRuleLosesIsNamed(t *testing.T) {
	for note, rule := range map[string]string{
		"label kubernetes.io/a is dropped, as NFD refuses it too":      `labels: {kubernetes.io/a: b}`,
		"add profile.node.kubernetes.io to the chart's allowedDomains": `labels: {profile.node.kubernetes.io/a: b}`,
		"resource feature.node.kubernetes.io/a is dropped":             `extendedResources: {a: "1"}`,
		"@pci.device.vendor never has a value":                         `labels: {a: "@pci.device.vendor"}`,
		"NFD sets taints only with enableTaints":                       `taints: [{key: example.com/a, effect: NoExecute}]`,
	} {
		_, stderr, err := run(featureRule("test", `[{name: r, annotations: {kept: x}, `+rule+`}]`))
		require.NoError(t, err)
		assert.Contains(t, stderr, note)
	}
}

func TestPoliciesFromFeatureRulesHaveDistinctNames(t *testing.T) {
	long := strings.Repeat("x", 70)
	stdout, _, err := run(featureRule("a", `[{name: "My GPU!", labels: {a: b}}, {name: my-gpu, labels: {c: d}}]`)+
		featureRule("a-my-gpu", `[{name: r, labels: {e: f}}]`)+featureRule(long, `[{name: r, taints: [{key: example.com/a, effect: NoSchedule}]}]`), "--dry-run")
	require.NoError(t, err)
	_, dryRuns := enforce(t, stdout)
	assert.Equal(t, []string{"a-my-gpu", "a-my-gpu-2", "a-my-gpu-3", long[:63]}, dryRuns)

	_, _, err = run(featureRule("a", `[{name: r, labels: {a: b}}]`) + featureRule("a", `[{name: r, labels: {c: d}}]`))
	require.ErrorContains(t, err, "it would replace the NodeFeatureRule of that name")
}

func FuzzImportFeatureRules(f *testing.F) {
	for _, test := range featureRuleCases(f) {
		f.Add(string(test.Rules))
	}
	f.Fuzz(func(t *testing.T, rules string) {
		// Whatever is printed must compile, unless it needs a domain to be allowed first.
		if stdout, stderr, _ := run(featureRule("test", rules)); !strings.Contains(stderr, "allowedDomains") && !strings.Contains(rules, "---") {
			enforce(t, stdout)
		}
	})
}
