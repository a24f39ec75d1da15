// Package connect is how muster's commands reach a planner.
package connect

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Options say which planner to call, and with which credentials. Dial looks up in the cluster whatever is not set.
type Options struct {
	rpc.ClientOptions

	Planner    string
	Kubeconfig kube.Kubeconfig
	Namespace  string
	// PreferAuditor asks for a token of the auditor's service account if the user may have one, and otherwise of the
	// viewer's.
	PreferAuditor bool
}

// AddFlags registers --planner, --kubeconfig, --context, --namespace, --insecure and the TLS flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.ClientOptions.AddFlags(flags)
	kube.AddConfigFlag(flags, &o.Kubeconfig.Path)
	flags.StringVar(&o.Kubeconfig.Context, "context", "", "the `name` of the kubeconfig's context to use (default: its current one)")
	flags.StringVar(&o.Planner, "planner", "", "the planner's `address` (default: the installed planner, through the API server)")
	flags.StringVar(&o.Namespace, "namespace", "", "the install's namespace (default: found in the cluster)")
}

// Config loads the caller's kubeconfig.
func (o *Options) Config() (*rest.Config, error) { return o.Kubeconfig.Load() }

// ContextNamespace returns the namespace in which the user's kubectl would put an object that names none.
func (o *Options) ContextNamespace() string { return o.Kubeconfig.Namespace() }

// Dial returns a connection to the planner, for the caller to close. With nothing but a kubeconfig it
// finds the installed planner, forwards a port to it, trusts its authority and presents a viewer's token.
func (o *Options) Dial(ctx context.Context) (*grpc.ClientConn, error) {
	client := o.ClientOptions
	if client.Insecure && o.Planner == "" {
		return nil, errors.New("--insecure needs --planner, with a loopback address")
	}
	if client.Insecure || o.Planner != "" && client.Token != nil {
		return client.Dial(rpc.Planner, o.Planner)
	}

	installed, err := o.findInstall(ctx)
	if err != nil {
		return nil, err
	}
	// Each of these waits for the API server, which may be far away, and none needs another's answer.
	var (
		lookups                  sync.WaitGroup
		pods                     []string
		caErr, tokenErr, podsErr error
	)
	if client.CA == nil {
		lookups.Go(func() { client.CA, caErr = installed.authority(ctx) })
	}
	if client.Token == nil {
		lookups.Go(func() { client.Token, tokenErr = installed.token(ctx, o.PreferAuditor) })
	}
	if o.Planner == "" {
		lookups.Go(func() { pods, podsErr = installed.readyPlanners(ctx) })
	}
	lookups.Wait()
	if err := cmp.Or(caErr, tokenErr, podsErr); err != nil {
		return nil, err
	}
	if o.Planner != "" {
		return client.Dial(rpc.Planner, o.Planner)
	}
	// The dialer ignores the address. It is an IP address so that gRPC makes no DNS query.
	client.Dialer = installed.dialer(pods)
	return client.Dial(rpc.Planner, "127.0.0.1:0")
}
