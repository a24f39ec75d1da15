package expr

import (
	"cmp"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A field that cannot be seen evaluates to CEL's unknown value, so that `false && unknown` is still false. For that,
// a second form of the program passes each message through a function before one of its fields is read. The function
// gives the unknown value if the field is hidden, and otherwise the message.
//
// cel-go's partial evaluation cannot hide a field of a loop's variable, and its time doubles with each nested macro.

// Neither of these names is a valid identifier, so no expression can refer to them.
const (
	visibleFunction = "@visible"
	hiddenName      = "@hidden"
)

// hiddenFields is the value of the variable hiddenName. Only visible reads it, so it needs none of ref.Val's behaviour.
type hiddenFields struct {
	types.Null

	fields map[proto.Message][]string
}

var visibleDeclaration = cel.Function(visibleFunction,
	cel.Overload(visibleFunction, []*cel.Type{cel.DynType, cel.StringType, cel.DynType}, cel.DynType, cel.FunctionBinding(visible)))

// visible takes a value, the name of the field that is about to be read, and the hidden fields. An empty name means any field.
func visible(args ...ref.Val) ref.Val {
	value := args[0]
	if optional, isOptional := value.(*types.Optional); isOptional && optional.HasValue() {
		value = optional.GetValue()
	}
	message, isMessage := value.Value().(proto.Message)
	if !isMessage {
		return args[0]
	}
	hidden, name := args[2].(hiddenFields).fields[message], string(args[1].(types.String))
	if len(hidden) == 0 {
		return args[0]
	}
	if field := fieldOf(message, name); field == nil || slices.Contains(hidden, field.JSONName()) {
		return types.NewUnknown(0, nil)
	}
	return args[0]
}

// fieldOf finds a field by its JSON name or its protobuf name. It returns nil if there is none.
func fieldOf(message proto.Message, name string) protoreflect.FieldDescriptor {
	fields := message.ProtoReflect().Descriptor().Fields()
	return cmp.Or(fields.ByJSONName(name), fields.ByName(protoreflect.Name(name)))
}

// withHiddenFields returns the second form of a checked expression.
func withHiddenFields(checked *ast.AST) *ast.AST {
	checked = ast.Copy(checked)
	factory, nextID := ast.NewExprFactory(), ast.MaxID(checked)
	guard := func(operand ast.Expr, field string) ast.Expr {
		operandType := checked.GetType(operand.ID())
		if kind := operandType.Kind(); kind == types.ListKind || kind == types.MapKind {
			return operand
		}
		nextID += 3
		checked.SetType(nextID, operandType)
		checked.SetReference(nextID, ast.NewFunctionReference(visibleFunction))
		return factory.NewCall(nextID, visibleFunction, operand, factory.NewLiteral(nextID-1, types.String(field)), factory.NewIdent(nextID-2, hiddenName))
	}
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch read, call := e.AsSelect(), e.AsCall(); {
		case e.Kind() == ast.SelectKind && read.IsTestOnly():
			e.SetKindCase(factory.NewPresenceTest(e.ID(), guard(read.Operand(), read.FieldName()), read.FieldName()))
		case e.Kind() == ast.SelectKind:
			e.SetKindCase(factory.NewSelect(e.ID(), guard(read.Operand(), read.FieldName()), read.FieldName()))
		case slices.Contains([]string{operators.OptSelect, operators.Index, operators.OptIndex}, call.FunctionName()):
			field, _ := call.Args()[1].AsLiteral().(types.String)
			e.SetKindCase(factory.NewCall(e.ID(), call.FunctionName(), guard(call.Args()[0], string(field)), call.Args()[1]))
		}
	}))
	return checked
}
