package plan

import (
	"maps"

	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// specs returns the specs of one kind by name: those in the cluster now, and those that would be in force once the
// request's policies were applied.
func specs[Spec any](kind v1alpha1.Kind, saved *pb.RuleSet, request *pb.PlanRequest) (before, after map[string]Spec) {
	add := func(to map[string]Spec, object *structpb.Struct) {
		var decoded struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     Spec              `json:"spec"`
		}
		if object.GetFields()["kind"].GetStringValue() == string(kind) && runtime.DefaultUnstructuredConverter.FromUnstructured(object.AsMap(), &decoded) == nil {
			to[decoded.Metadata.Name] = decoded.Spec
		}
	}
	before, after = map[string]Spec{}, map[string]Spec{}
	for _, rule := range saved.GetRules() {
		add(before, rule.GetPolicy())
	}
	if !request.GetPrune() {
		maps.Copy(after, before)
	}
	for _, object := range request.GetPolicies() {
		add(after, object)
	}
	return before, after
}
