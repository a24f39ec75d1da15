package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/decide"
	"github.com/nodemuster/nodemuster/services/planner/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/decide/network"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/planner/rules"
	"github.com/nodemuster/nodemuster/services/policy"
)

// Unsaved is the policies of a PlanRequest, checked and compiled.
type Unsaved struct {
	Rules    []*decide.Rule
	Cleanups []*policy.CleanupPolicy
	Networks []*policy.DeviceNetwork

	prune bool
}

// maxRequestBytes has room for 16 MiB of policy files, which grow by about half when encoded.
const maxRequestBytes = 32 << 20

// Compile refuses a request with a bad policy, naming its source and the field.
func Compile(ctx context.Context, request *pb.PlanRequest, allowed policy.AllowedDomains) (*Unsaved, error) {
	if size := proto.Size(request); size > maxRequestBytes {
		return nil, fmt.Errorf("encoded, the policies come to %d bytes, which is over the limit of %d MiB", size, maxRequestBytes>>20)
	}
	type definition struct {
		source string
		spec   any
	}
	unsaved, defined := &Unsaved{prune: request.GetPrune()}, map[string]definition{}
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
			err = checkSchema(object)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		id := identify(object)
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
	}
	return unsaved, nil
}

func identify(object *unstructured.Unstructured) string {
	if object.GetKind() == string(policy.KindDeviceNetwork) {
		return object.GetKind() + "/" + cmp.Or(object.GetNamespace(), metav1.NamespaceDefault) + "/" + object.GetName()
	}
	return object.GetKind() + "/" + object.GetName()
}

func (u *Unsaved) add(object *unstructured.Unstructured, allowed policy.AllowedDomains) error {
	switch kind := policy.Kind(object.GetKind()); kind {
	case policy.KindCleanupPolicy:
		typed, err := mirror.Decode[policy.CleanupPolicy](object)
		if err == nil {
			_, err = cleanup.Compile(typed, policy.CleanupAuto)
		}
		u.Cleanups = append(u.Cleanups, typed)
		return err
	case policy.KindDeviceNetwork:
		typed, err := mirror.Decode[policy.DeviceNetwork](object)
		if err == nil {
			_, err = network.Render(typed.Name, &typed.Spec)
		}
		u.Networks = append(u.Networks, typed)
		return err
	default:
		rule := rules.Compile(kind, object, allowed)
		if rule == nil {
			return errors.New("it cannot be planned")
		}
		u.Rules = append(u.Rules, rule)
		return rule.Err
	}
}

// Over returns the rules that would be in force once these were applied over the saved ones, with no dry run.
func (u *Unsaved) Over(saved *decide.Rules, now time.Time) *decide.Rules {
	options, next := decide.Options{Allowed: saved.Allowed}, map[string]*decide.Rule{}
	if !u.prune {
		options.Unlisted = saved.Unlisted
		for _, rule := range saved.All() {
			next[rule.ID] = rule.Enforced()
		}
	}
	for _, given := range u.Rules {
		// An edit keeps a rule's markers and its precedence, whatever metadata the file has.
		rule := given.Enforced()
		rule.UID, rule.Created, rule.Seen = "unsaved/"+rule.ID, now, now
		if earlier := saved.Get(rule.ID); earlier != nil {
			rule.UID, rule.Created, rule.Seen = earlier.UID, earlier.Created, earlier.Seen
		}
		next[rule.ID] = rule
	}
	return decide.NewRules(slices.Collect(maps.Values(next)), options)
}
