package expr

import (
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// Scope is the variables that an expression may name.
type Scope struct {
	env func() (*cel.Env, error)
}

var (
	deviceType  = cel.ObjectType("nodemuster.v1.Device")
	devicesType = cel.ListType(deviceType)
	labelsType  = cel.MapType(cel.StringType, cel.StringType)

	nodeVariables = []cel.EnvOption{
		cel.Variable("devices", devicesType),
		cel.Variable("gpus", devicesType),
		cel.Variable("nics", devicesType),
		cel.Variable("missing", devicesType),
		cel.Variable("faults", cel.ListType(cel.ObjectType("nodemuster.v1.Fault"))),
		cel.Variable("pci", cel.ListType(cel.ObjectType("nodemuster.v1.PciFunction"))),
		cel.Variable("host", cel.ObjectType("nodemuster.v1.Host")),
		cel.Variable("features", labelsType),
		cel.Variable("node", cel.ObjectType("nodemuster.v1.NodeVariable")),
	}

	// NodeScope has the variables for a node and its hardware.
	NodeScope = newScope(nodeVariables...)
	// DeviceScope has the variables of NodeScope, and `device`.
	DeviceScope = newScope(append([]cel.EnvOption{cel.Variable("device", deviceType)}, nodeVariables...)...)
	// ObjectScope has only `object`, a Kubernetes object of any kind.
	ObjectScope = newScope(cel.Variable("object", cel.DynType))
)

// registry holds the protobuf types. It accepts a field by its JSON name or by its protobuf name, as protojson and
// grpcurl do.
var registry = sync.OnceValues(func() (*types.Registry, error) {
	return types.NewProtoRegistry(types.JSONFieldNames(true), types.ProtoTypeDefs(&pb.Device{}, &pb.Fault{}, &pb.Host{}, &pb.NodeVariable{}))
})

func newScope(variables ...cel.EnvOption) Scope {
	return Scope{env: sync.OnceValues(func() (*cel.Env, error) {
		messages, err := registry()
		if err != nil {
			return nil, err
		}
		own := messages.Copy()
		options := []cel.EnvOption{
			cel.CustomTypeProvider(own), cel.CustomTypeAdapter(own),
			cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ASTValidators(cel.ValidateRegexLiterals()),
			ext.Strings(), ext.Lists(ext.ListsMaxRangeSize(4096)), ext.Sets(), ext.Math(), ext.Bindings(), ext.Network(), visibleDeclaration,
		}
		return cel.NewEnv(slices.Concat(options, functions(own), labelFunctions(), versionFunctions, variables)...)
	})}
}
