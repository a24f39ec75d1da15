package expr

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
)

// MaxLabels is how many labels one expression may give.
const MaxLabels = 512

// Label is one entry in the result of a Labels expression.
type Label struct{ Key, Value string }

// Labels runs an expression that was compiled for Labels, and returns them sorted by key. The caller must not modify
// them. It calls check on each label, but not again for a result that machines share, so check must always be the same.
func (p *Program) Labels(in *Input, assumption baseline.Assumption, check func(Label) error) ([]Label, error) {
	return cached(p, in, cacheKey{assumption: assumption}, func() ([]Label, error) {
		values, err := agreed(p, in, assumption, maps.Equal, func(r *run) (map[string]string, error) {
			value, err := r.eval(0)
			if err != nil {
				return nil, err
			}
			return asStrings(value)
		})
		if err != nil {
			return nil, err
		}
		if len(values) > MaxLabels {
			return nil, fmt.Errorf("it gives %d labels; the limit is %d", len(values), MaxLabels)
		}
		labels := make([]Label, 0, len(values))
		for _, key := range slices.Sorted(maps.Keys(values)) {
			labels = append(labels, Label{key, values[key]})
			if err := check(labels[len(labels)-1]); err != nil {
				return nil, err
			}
		}
		return labels, nil
	})
}

// asStrings returns the entries of a map, which the caller must not modify.
func asStrings(value ref.Val) (map[string]string, error) {
	native, err := value.ConvertToNative(reflect.TypeFor[map[string]string]())
	if err != nil {
		return nil, errors.New("every key and value must be a string; wrap any other in string()")
	}
	return native.(map[string]string), nil
}

// labelFunctions build a map of labels. CEL's own macros make only lists.
func labelFunctions() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Function("toMap", cel.MemberOverload("keys_toMap", []*cel.Type{cel.ListType(cel.StringType), cel.StringType}, labelsType, cel.BinaryBinding(toMap))),
		cel.Function("merge", cel.MemberOverload("maps_merge", []*cel.Type{cel.ListType(labelsType)}, labelsType, cel.UnaryBinding(merge))),
		cel.Function("withPrefix", cel.MemberOverload("map_withPrefix", []*cel.Type{labelsType, cel.StringType}, labelsType, cel.BinaryBinding(withPrefix))),
	}
}

func toMap(keys, value ref.Val) ref.Val {
	labels := map[string]string{}
	for key := range elementsOf(keys) {
		text, isString := key.(types.String)
		if !isString {
			return types.MaybeNoSuchOverloadErr(key)
		}
		labels[string(text)] = string(value.(types.String))
	}
	return types.NewStringStringMap(types.DefaultTypeAdapter, labels)
}

func merge(list ref.Val) ref.Val {
	merged := map[string]string{}
	for element := range elementsOf(list) {
		labels, err := asStrings(element)
		if err != nil {
			return types.WrapErr(err)
		}
		maps.Copy(merged, labels)
	}
	return types.NewStringStringMap(types.DefaultTypeAdapter, merged)
}

func withPrefix(all, prefix ref.Val) ref.Val {
	labels, err := asStrings(all)
	if err != nil {
		return types.WrapErr(err)
	}
	labels = maps.Clone(labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return !strings.HasPrefix(key, string(prefix.(types.String))) })
	return types.NewStringStringMap(types.DefaultTypeAdapter, labels)
}
