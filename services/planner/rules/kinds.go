package rules

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/policy"
)

// object is a policy that selects nodes, whatever its kind.
type object struct {
	kind policy.Kind
	meta *metav1.ObjectMeta
	// live is its status. A gate's has the fields of the others', and the rest are left out when unset.
	live    policy.ReadinessRuleStatus
	compile func(policy.AllowedDomains) *decide.Rule
	rule    *decide.Rule
}

// kinds has each kind of policy that selects nodes.
var kinds = map[policy.Kind]func(policy.Kind, runtime.Object) *object{
	policy.KindLabelRule:     reader(decide.CompileLabelRule),
	policy.KindDevicePool:    reader(decide.CompileDevicePool),
	policy.KindReadinessRule: reader(decide.CompileReadinessRule),
}

// envelope is what the kinds have in common.
type envelope struct {
	Meta   metav1.ObjectMeta          `json:"metadata"`
	Status policy.ReadinessRuleStatus `json:"status"`
}

// reader puts compiling off, as most versions of a policy differ only in their status.
func reader[P any](compile func(*P, policy.AllowedDomains) *decide.Rule) func(policy.Kind, runtime.Object) *object {
	return func(kind policy.Kind, raw runtime.Object) *object {
		common, _ := mirror.Decode[envelope](raw) // Decode gives all of an envelope that it can, even on error.
		return &object{kind: kind, meta: &common.Meta, live: common.Status, compile: func(allowed policy.AllowedDomains) *decide.Rule {
			typed, err := mirror.Decode[P](raw)
			if err != nil {
				return decide.Unreadable(kind, &common.Meta, err)
			}
			return compile(typed, allowed)
		}}
	}
}

// Compile compiles an unstructured policy. It returns nil for a kind that does not select nodes.
func Compile(kind policy.Kind, raw runtime.Object, allowed policy.AllowedDomains) *decide.Rule {
	read, selectsNodes := kinds[kind]
	if !selectsNodes {
		return nil
	}
	return read(kind, raw).compile(allowed)
}
