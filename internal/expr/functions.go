package expr

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/util/validation"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/topology"
)

func functions(adapter types.Adapter) []cel.EnvOption {
	return []cel.EnvOption{
		cel.Function("labelValue", cel.Overload("labelValue_string", []*cel.Type{cel.StringType}, cel.StringType,
			cel.UnaryBinding(func(text ref.Val) ref.Val { return types.String(labelValue(text.Value().(string))) }))),
		cel.Function("distance", cel.MemberOverload("device_distance", []*cel.Type{deviceType, deviceType}, cel.StringType,
			cel.BinaryBinding(func(a, b ref.Val) ref.Val { return types.String(topology.Between(deviceOf(a), deviceOf(b)).String()) }))),
		cel.Function("nearest", cel.MemberOverload("device_nearest", []*cel.Type{deviceType, devicesType}, devicesType,
			cel.BinaryBinding(func(from, among ref.Val) ref.Val {
				var candidates []*pb.Device
				for each := among.(traits.Lister).Iterator(); each.HasNext() == types.True; {
					candidates = append(candidates, deviceOf(each.Next()))
				}
				return adapter.NativeToValue(topology.Nearest(deviceOf(from), candidates))
			}))),
		cel.Macros(compareRatesToIntegers(operators.Equals), compareRatesToIntegers(operators.NotEquals)),
	}
}

var functionCosts = []cost.TrackerOption{
	cost.OverloadTracker("device_nearest", func(args []ref.Val, _ ref.Val) *uint64 {
		candidates, isList := args[1].(traits.Sizer)
		if !isList {
			return nil
		}
		return new(uint64(candidates.Size().(types.Int))) //nolint:gosec // A size is never negative.
	}),
}

func deviceOf(value ref.Val) *pb.Device {
	device, _ := value.Value().(*pb.Device)
	return device
}

// compareRatesToIntegers lets `rateGbps == 400` compile. Users write that because JSON shows the rate as 400, but the
// field is a double, and CEL allows < and > between a double and an integer but not == or !=.
func compareRatesToIntegers(operator string) cel.Macro {
	return cel.GlobalMacro(operator, 2, func(factory cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
		number, isInteger := args[1].AsLiteral().(types.Int)
		if field := args[0].AsSelect().FieldName(); !isInteger || field != "rateGbps" && field != "maxSpeedGts" {
			return nil, nil
		}
		return factory.NewCall(operator, args[0], factory.NewLiteral(types.Double(number))), nil
	})
}

var notForLabels = regexp.MustCompile(`[^A-Za-z0-9_.]+`)

// labelValue turns any text into a valid label value. A valid value is returned unchanged. Any other keeps its valid
// characters and gets a digest of the whole text, so that different texts give different values.
func labelValue(text string) string {
	if len(validation.IsValidLabelValue(text)) == 0 {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	digest := fmt.Sprintf("-%x", sum[:4])
	readable := strings.Trim(notForLabels.ReplaceAllString(text, "-"), "-_.")
	readable = readable[:min(len(readable), validation.LabelValueMaxLength-len(digest))]
	return strings.TrimLeft(strings.TrimRight(readable, "-_.")+digest, "-")
}
