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

	// fields has JSON names, by message. It may be shared, so only add may change it.
	fields map[proto.Message][]string
	// facts has those of them that are facts about the host.
	facts map[messageField]hostFact
	// readFact is the path of the last hidden fact that was read.
	readFact string
}

type messageField struct {
	message proto.Message
	name    string
}

func (h *hiddenFields) add(more map[proto.Message][]string) {
	for message, names := range h.fields {
		more[message] = slices.Concat(more[message], names)
	}
	h.fields = more
}

var visibleDeclaration = cel.Function(visibleFunction,
	cel.Overload(visibleFunction, []*cel.Type{cel.DynType, cel.StringType, cel.BoolType, cel.DynType}, cel.DynType, cel.FunctionBinding(visible)))

// visible takes a value, the name of the field that is about to be read, whether only its presence is tested, and the
// hidden fields. An empty name means any field.
func visible(args ...ref.Val) ref.Val {
	value, name, testOnly, hidden := args[0], string(args[1].(types.String)), args[2] == types.True, args[3].(*hiddenFields)
	if optional, isOptional := value.(*types.Optional); isOptional && optional.HasValue() {
		value = optional.GetValue()
	}
	message, isMessage := value.Value().(proto.Message)
	if !isMessage || len(hidden.fields[message]) == 0 {
		return args[0]
	}
	if field := fieldOf(message, name); field != nil {
		fact, isFact := hidden.facts[messageField{message, field.JSONName()}]
		if !slices.Contains(hidden.fields[message], field.JSONName()) || fact.absent && testOnly {
			return args[0]
		}
		if isFact {
			hidden.readFact = fact.path
		}
	}
	return types.NewUnknown(0, nil)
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
	guard := func(operand ast.Expr, field string, testOnly bool) ast.Expr {
		operandType := checked.GetType(operand.ID())
		if kind := operandType.Kind(); kind == types.ListKind || kind == types.MapKind {
			return operand
		}
		nextID += 4
		checked.SetType(nextID, operandType)
		checked.SetReference(nextID, ast.NewFunctionReference(visibleFunction))
		return factory.NewCall(nextID, visibleFunction, operand, factory.NewLiteral(nextID-1, types.String(field)),
			factory.NewLiteral(nextID-2, types.Bool(testOnly)), factory.NewIdent(nextID-3, hiddenName))
	}
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch read, call := e.AsSelect(), e.AsCall(); {
		case e.Kind() == ast.SelectKind && read.IsTestOnly():
			e.SetKindCase(factory.NewPresenceTest(e.ID(), guard(read.Operand(), read.FieldName(), true), read.FieldName()))
		case e.Kind() == ast.SelectKind:
			e.SetKindCase(factory.NewSelect(e.ID(), guard(read.Operand(), read.FieldName(), false), read.FieldName()))
		case slices.Contains([]string{operators.OptSelect, operators.Index, operators.OptIndex}, call.FunctionName()):
			field, _ := call.Args()[1].AsLiteral().(types.String)
			e.SetKindCase(factory.NewCall(e.ID(), call.FunctionName(), guard(call.Args()[0], string(field), call.FunctionName() != operators.Index), call.Args()[1]))
		}
	}))
	return checked
}
