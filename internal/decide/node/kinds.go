package node

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// Stage says when a kind of rule is evaluated during a decision, which determines the keys that it may set.
type Stage int

// The stages, in the order in which their keys are resolved.
const (
	// StageLabels sets labels and annotations. Its rules see only the labels that are not ours.
	StageLabels Stage = iota + 1
	// StageResources sets resources and annotations. Its rules see the labels that the first stage set.
	StageResources
	// StageTaints sets taints.
	StageTaints
	// StageNICs changes devices, and sets a taint meanwhile.
	StageNICs
)

type compiler struct {
	stage   Stage
	compile func(*unstructured.Unstructured, ownership.AllowedDomains) *Rule
}

var compilers = map[v1alpha1.Kind]compiler{}

// Register adds a kind of policy that selects nodes, with its stage and the function that compiles it. The kind must
// also be in v1alpha1.Kinds. The file that holds the kind's logic calls Register from init.
func Register[P any](kind v1alpha1.Kind, stage Stage, compile func(*P, ownership.AllowedDomains) *Rule) {
	compilers[kind] = compiler{stage, func(object *unstructured.Unstructured, allowed ownership.AllowedDomains) *Rule {
		typed, err := v1alpha1.Decode[P](object)
		if err != nil {
			meta := &metav1.ObjectMeta{Name: object.GetName(), UID: object.GetUID(), CreationTimestamp: object.GetCreationTimestamp()}
			return Unreadable(kind, meta, err)
		}
		return compile(typed, allowed)
	}}
}

// Kinds returns the kinds of policy that select nodes, sorted by name.
func Kinds() (kinds []v1alpha1.Kind) {
	for _, info := range v1alpha1.Kinds {
		if stageOf(info.Kind) != 0 {
			kinds = append(kinds, info.Kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

// Compile compiles a policy that was read with the dynamic client. It returns nil for a kind that does not select
// nodes.
func Compile(kind v1alpha1.Kind, object *unstructured.Unstructured, allowed ownership.AllowedDomains) *Rule {
	known, found := compilers[kind]
	if !found {
		return nil
	}
	rule := known.compile(object, allowed)
	spec, _ := json.Marshal(object.Object["spec"]) // It was decoded from JSON, so it encodes.
	rule.SpecDigest = ownership.Digest(string(spec))
	return rule
}

// stageOf is zero for a kind that does not select nodes.
func stageOf(kind v1alpha1.Kind) Stage { return compilers[kind].stage }
