// Package rpc sets up the gRPC servers and clients of all the services, so
// that transport security, the interceptor chain, health and shutdown are
// written once. It links no Kubernetes client, because the probe has none.
package rpc

import "time"

// Service describes one of the programs to its server and to its clients.
type Service struct {
	// Name is the name in the service's certificate, and the audience of the tokens that it accepts.
	Name string
	// Port and MetricsPort are the defaults for gRPC and for HTTP. A service with no Port takes no gRPC calls.
	Port, MetricsPort int

	// drain is how long calls may continue after the server is told to stop. It is short for services whose streams
	// never end by themselves.
	drain time.Duration
	// connectionAge, if set, makes clients reconnect now and then, which is when they find new replicas.
	connectionAge time.Duration
	// local marks a service that cannot check its callers, and so may listen only on loopback.
	local bool
	// presence marks a service that takes presence connections.
	presence bool
}

// The services.
var (
	Probe       = Service{Name: "nodemuster-probe", Port: 9740, MetricsPort: 9741, drain: 250 * time.Millisecond, local: true}
	Planner     = Service{Name: "nodemuster-planner", Port: 9742, MetricsPort: 9743, drain: 500 * time.Millisecond, presence: true}
	Executor    = Service{Name: "nodemuster-executor", Port: 9744, MetricsPort: 9745, drain: 5 * time.Second, connectionAge: 5 * time.Minute}
	Provisioner = Service{Name: "nodemuster-provisioner", MetricsPort: 9747, local: true}
)
