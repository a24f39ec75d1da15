package schema

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// replacements are tried in the place of every value: each type, and values at the edges of the CRDs' limits and rules.
var replacements = []any{
	nil, true, 1.5, int64(-1), int64(0), int64(5000), int64(1) << 40, []any{}, []any{"a"}, map[string]any{}, map[string]any{"surplus": "a"},
	"", "Not valid!", "plain", "nodemuster.io/a", "120%", "-1s", "1.2.3s", "Node", "Ready", "dhcp", "rdma", strings.Repeat("a", 64), strings.Repeat("a", 320),
}

// mutant is a changed value, with a description of the change.
type mutant struct {
	change string
	value  any
}

// mutate returns copies of a value that each differ from it in one place. They share the parts that are unchanged.
func mutate(path string, value any) (mutants []mutant) {
	for _, replacement := range replacements {
		mutants = append(mutants, mutant{fmt.Sprintf("%s = %.20v", path, fmt.Sprintf("%#v", replacement)), replacement})
	}
	switch value := value.(type) {
	case map[string]any:
		with := func(name string, child any) map[string]any {
			copied := maps.Clone(value)
			copied[name] = child
			return copied
		}
		mutants = append(mutants, mutant{path + " has a further field", with("surplus", "a")})
		for _, name := range slices.Sorted(maps.Keys(value)) {
			without := maps.Clone(value)
			delete(without, name)
			mutants = append(mutants, mutant{path + "." + name + " is absent", without})
			for _, m := range mutate(path+"."+name, value[name]) {
				mutants = append(mutants, mutant{m.change, with(name, m.value)})
			}
		}
	case []any:
		mutants = append(mutants, mutant{path + " is there twice", slices.Repeat(value, 2)}, mutant{path + " is there 70 times", slices.Repeat(value, 70)})
		for i, item := range value {
			for _, m := range mutate(fmt.Sprintf("%s[%d]", path, i), item) {
				mutants = append(mutants, mutant{m.change, slices.Replace(slices.Clone(value), i, i+1, m.value)})
			}
		}
	}
	return mutants
}
