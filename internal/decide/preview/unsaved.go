package preview

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/internal/decide/network"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/schema"
)

// Unsaved is the policies of a PlanRequest, checked and compiled.
type Unsaved struct {
	// Rules are the policies that select nodes, and Others are the rest.
	Rules  []*node.Rule
	Others []v1alpha1.Policy
	// Prune is set when the saved policies that are not among these count as deleted.
	Prune bool
	// Compare is set when the plan is to show only what applying the policies would change. A dry run then stays one.
	Compare bool

	// size is about how much memory they take once compiled.
	size int
}

// Baseline returns what a comparison starts from: no unsaved policy, so that the saved ones stay as they are.
func Baseline() *Unsaved { return &Unsaved{Compare: true} }

// OfKind returns the unsaved policies of one kind that does not select nodes.
func OfKind[P v1alpha1.Policy](unsaved *Unsaved) (policies []P) {
	for _, policy := range unsaved.Others {
		if typed, ok := policy.(P); ok {
			policies = append(policies, typed)
		}
	}
	return policies
}

const (
	// maxRequestBytes has room for 16 MiB of policy files, which grow by about half when encoded.
	maxRequestBytes = 32 << 20
	// maxPolicies is also the limit in PlanRequest, which a plan against a snapshot does not pass through.
	maxPolicies = 2000
	// maxCompiledBytes limits the memory that the policies' expressions take. A CleanupPolicy counts as a large one.
	maxCompiledBytes   = 96 << 20
	cleanupPolicyBytes = 1 << 20
)

// Compile validates and compiles a request's policies. An error names the source of the bad policy, and the field.
func Compile(ctx context.Context, request *pb.PlanRequest, allowed ownership.AllowedDomains) (*Unsaved, error) {
	if size := proto.Size(request); size > maxRequestBytes {
		return nil, fmt.Errorf("encoded, the policies come to %d bytes, which is over the limit of %d MiB", size, maxRequestBytes>>20)
	}
	if count := len(request.GetPolicies()); count > maxPolicies {
		return nil, fmt.Errorf("there are %d policies; the limit is %d", count, maxPolicies)
	}
	type definition struct {
		source string
		spec   any
	}
	unsaved, defined := &Unsaved{Prune: request.GetPrune()}, map[string]definition{}
	unsaved.Compare = request.GetCompare() && (len(request.GetPolicies()) > 0 || request.GetPrune())
	for i, given := range request.GetPolicies() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		source := fmt.Sprintf("policies[%d]", i)
		if i < len(request.GetSources()) {
			source = request.GetSources()[i]
		}
		object, err := toObject(given)
		if err == nil {
			err = schema.Admit(object)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		id := identify(v1alpha1.Kind(object.GetKind()), object)
		if first, twice := defined[id]; twice {
			if reflect.DeepEqual(first.spec, object.Object["spec"]) {
				continue
			}
			return nil, fmt.Errorf("%s: %s is defined differently in %s", source, id, first.source)
		}
		defined[id] = definition{source, object.Object["spec"]}
		if err := unsaved.add(object, allowed); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", source, id, err)
		}
		if unsaved.size > maxCompiledBytes {
			return nil, fmt.Errorf("%s: with %s, the compiled expressions pass the limit of %d MiB; plan fewer policies at once", source, id, maxCompiledBytes>>20)
		}
	}
	return unsaved, nil
}

// toObject converts by way of JSON, which turns a Struct's whole numbers from floats back into integers.
func toObject(fields *structpb.Struct) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	text, err := fields.MarshalJSON()
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(text, &object.Object)
	}
	return object, err
}

// identify names a policy in a message, as Kind/name or Kind/namespace/name.
func identify(kind v1alpha1.Kind, object metav1.Object) string {
	if kind.Info().Namespaced {
		return ownership.RuleID(kind, cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)+"/"+object.GetName())
	}
	return ownership.RuleID(kind, object.GetName())
}

func (u *Unsaved) add(object *unstructured.Unstructured, allowed ownership.AllowedDomains) error {
	kind := v1alpha1.Kind(object.GetKind())
	if rule := node.Compile(kind, object, allowed); rule != nil {
		u.Rules, u.size = append(u.Rules, rule), u.size+rule.Size()
		return rule.Err
	}
	policy := kind.New()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, policy); err != nil {
		return err
	}
	u.Others = append(u.Others, policy)
	// The controllers compile these kinds again for the plan. They are compiled here too, because only here can an error
	// name the file.
	var err error
	switch typed := policy.(type) {
	case *v1alpha1.CleanupPolicy:
		u.size += cleanupPolicyBytes
		_, err = cleanup.Compile(typed, v1alpha1.CleanupAuto)
	case *v1alpha1.DeviceNetwork:
		_, err = network.Render(typed.Name, &typed.Spec)
	}
	return err
}

// Over returns the rules that would be in force once these were applied over the saved ones.
func (u *Unsaved) Over(saved *node.Rules, now time.Time) *node.Rules {
	rules := saved.Overlay(u.Rules, u.Prune, now)
	if !u.Compare {
		return rules
	}
	// The overlay's rules are copies that nothing else has seen yet. An unsaved rule comes later, and so has the last word.
	for _, source := range slices.Concat(saved.All(), u.Rules) {
		if rule := rules.Get(source.ID); rule != nil {
			rule.DryRun = source.DryRun
		}
	}
	return node.NewRules(rules.All(), rules.Options)
}
