package plan

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// noteChainedSelectors adds a note for each LabelRule that selects nodes by a label that another LabelRule sets. Label
// rules do not see each other's labels, so the rule would be missing from the plan with no explanation.
func (r *report) noteChainedSelectors(saved *pb.RuleSet, request *pb.PlanRequest) {
	_, rules := specs[v1alpha1.LabelRuleSpec](v1alpha1.KindLabelRule, saved, request)
	names, setBy := slices.Sorted(maps.Keys(rules)), map[string]string{}
	for _, name := range slices.Backward(names) {
		for _, label := range rules[name].Labels {
			setBy[string(label.Key)] = name
		}
	}
	for _, name := range names {
		for _, key := range selectedKeys(rules[name].NodeSelector) {
			for _, other := range names {
				if setBy[key] == "" && slices.ContainsFunc(rules[other].KeyPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
					setBy[key] = other
				}
			}
			if setter := setBy[key]; setter != "" && setter != name {
				r.notef("LabelRule/%s selects on %s, which LabelRule/%s sets. Label rules do not see each other's labels: put the condition in `when`.", name, key, setter)
			}
		}
	}
}

func selectedKeys(selector *metav1.LabelSelector) []string {
	if selector == nil {
		return nil
	}
	keys := slices.Collect(maps.Keys(selector.MatchLabels))
	for _, requirement := range selector.MatchExpressions {
		keys = append(keys, requirement.Key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
