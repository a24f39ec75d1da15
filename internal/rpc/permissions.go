package rpc

import "fmt"

// Group is the API group in which RBAC rules grant methods. The API server serves nothing under it.
const Group = "rpc.nodemuster.io"

// Permission is what RBAC must allow: a verb on a resource in Group, or on an HTTP path.
type Permission struct {
	Verb, Resource, Path string
}

func (p Permission) String() string {
	if p.Path != "" {
		return p.Verb + " " + p.Path
	}
	return fmt.Sprintf("%s %s.%s", p.Verb, p.Resource, Group)
}

// Access says who may call a method.
type Access struct {
	// Public methods need no token.
	Public bool
	// Permission is zero where any valid token will do.
	Permission Permission
}

func needs(verb, resource string) Access {
	return Access{Permission: Permission{Verb: verb, Resource: resource}}
}

// methods says who may call each method. A method that is not listed is denied.
var methods = map[string]Access{
	"/grpc.health.v1.Health/Check": {Public: true},
	"/grpc.health.v1.Health/List":  {},
	"/grpc.health.v1.Health/Watch": {},

	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      {},
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": {},

	"/nodemuster.v1.InventoryService/ReportInventory": needs("create", "inventories"),
	"/nodemuster.v1.AdapterService/ReportAdapters":    needs("create", "adapters"),

	"/nodemuster.v1.PlannerService/GetNode":      needs("get", "nodes"),
	"/nodemuster.v1.PlannerService/ListNodes":    needs("list", "nodes"),
	"/nodemuster.v1.PlannerService/FindNodes":    needs("list", "nodes"),
	"/nodemuster.v1.PlannerService/FindOutliers": needs("list", "nodes"),
	"/nodemuster.v1.PlannerService/WatchNodes":   needs("watch", "nodes"),
	"/nodemuster.v1.PlannerService/Plan":         needs("create", "plans"),

	"/nodemuster.v1.ExecutorService/Apply": needs("create", "actions"),
}

// ReadObjects is an additional permission for Plan. A caller needs it to plan an unsaved CleanupPolicy or
// DeviceNetwork, and to see the configuration of attachments. A policy's expression can copy any field of a target into
// the answer, so without this check a caller could read objects with the planner's rights.
var ReadObjects = Permission{Verb: "get", Resource: "objects"}

// AccessTo looks up a full method name, as in "/nodemuster.v1.PlannerService/Plan".
func AccessTo(method string) (access Access, known bool) {
	access, known = methods[method]
	return access, known
}
