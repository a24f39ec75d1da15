// Package clusterserver starts the two services that talk to the API server: the planner and the executor.
// The probe does not use it, because the probe must link no Kubernetes client.
package clusterserver

import (
	"context"
	"log/slog"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/trust"
)

// Options are the flags that both services have.
type Options struct {
	*rpc.ServerOptions

	// Namespace is the install's namespace.
	Namespace string

	trust      trust.Options
	kubeconfig string
}

// AddFlags registers the flags, with the defaults of the given service.
func AddFlags(flags *pflag.FlagSet, service rpc.Service) *Options {
	o := &Options{ServerOptions: rpc.NewServerOptions(service)}
	o.AddFlags(flags)
	o.trust.AddFlags(flags)
	kube.AddConfigFlag(flags, &o.kubeconfig)
	kube.AddNamespaceFlag(flags, &o.Namespace)
	return o
}

// NewServer returns a gRPC server that checks its callers and validates their requests, and the
// configuration for reaching the API server. The server's certificate is renewed until ctx ends.
func (o *Options) NewServer(ctx context.Context) (*rpc.Server, *rest.Config, error) {
	klog.SetSlogLogger(slog.Default())
	cluster, err := kube.Config(o.kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	if err := o.trust.Secure(ctx, o.ServerOptions, cluster, o.Namespace); err != nil {
		return nil, nil, err
	}
	server, err := rpc.NewServer(o.ServerOptions)
	return server, cluster, err
}
