// Package toykind follows the recipe in docs/architecture.md for a new kind of policy. It is a package
// of its own because it adds to the table of kinds, which the whole process shares.
package toykind

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

const kindGreeting v1alpha1.Kind = "Greeting"

const label = "example.com/greeting"

// Greeting is the type. It labels each node with a word and the node's name.
type Greeting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		v1alpha1.NodeRuleSpec `json:",inline"`

		Word string `json:"word"`
	} `json:"spec"`
	Status v1alpha1.NodeRuleStatus `json:"status,omitzero"`
}

// DeepCopyObject stands in for generated code. Only the empty Greeting of the table is ever copied.
func (g *Greeting) DeepCopyObject() runtime.Object { return new(*g) }

// greeting is the decision.
type greeting struct {
	key  ownership.Key
	word string
}

func (g *greeting) Evaluate(e *node.Evaluation, p *node.Proposal) {
	p.Want(g.key, g.word+"-"+e.Node.GetName())
}

func compile(policy *Greeting, allowed ownership.AllowedDomains) *node.Rule {
	logic := &greeting{word: policy.Spec.Word}
	rule := node.NewRule(kindGreeting, &policy.ObjectMeta, policy.Spec.NodeRuleSpec, logic)
	logic.key = rule.Declare("word", ownership.Key{Field: pb.Field_FIELD_LABEL, Name: label}, allowed)
	return rule
}

func init() {
	v1alpha1.Kinds = append(v1alpha1.Kinds, v1alpha1.KindInfo{Kind: kindGreeting, Plural: "greetings", Object: &Greeting{}})
	node.Register(kindGreeting, node.StageLabels, compile)
}
