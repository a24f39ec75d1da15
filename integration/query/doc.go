// Package query tests PlannerService, muster and the example extender, with the real binaries and a real API server.
package query
