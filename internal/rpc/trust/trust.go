// Package trust gives a server what it needs to listen beyond loopback: a TLS certificate that is kept renewed, and a
// Reviewer that checks callers with the API server. It is separate from package rpc so that the probe links no
// Kubernetes client.
package trust

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Options say where a server's certificate comes from. With no files, it issues its own.
type Options struct {
	CertFile, KeyFile string
}

// AddFlags registers the flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.CertFile, "tls-cert-file", "", "PEM `file` of the certificate to serve, reloaded when it changes (default: issue and renew one)")
	flags.StringVar(&o.KeyFile, "tls-key-file", "", "PEM `file` of that certificate's key")
}

// Secure completes a server's options, unless they say --insecure. It keeps the certificate fresh until ctx ends.
func (o *Options) Secure(ctx context.Context, server *rpc.ServerOptions, config *rest.Config, namespace string) error {
	switch {
	case (o.CertFile == "") != (o.KeyFile == ""):
		return errors.New("--tls-cert-file and --tls-key-file go together")
	case server.Insecure && o.CertFile != "":
		return errors.New("--insecure and --tls-cert-file contradict each other")
	case server.Insecure:
		return nil
	}
	cluster, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	server.Reviewer = NewReviewer(cluster.TokenReviews(), cluster.SubjectAccessReviews())

	if o.CertFile != "" {
		server.Certificate, err = keepFresh(ctx, time.Second, nil, o.load)
		return err
	}
	issuer := Issuer{Client: cluster, Namespace: namespace, Service: server.Service}
	if server.Certificate, err = keepFresh(ctx, 10*time.Minute, issuer.changes(ctx), issuer.Issue); err != nil {
		return fmt.Errorf("%w (outside a chart's install, pass --tls-cert-file or, on loopback, --insecure)", err)
	}
	return nil
}

func (o *Options) load(context.Context) (tls.Certificate, error) {
	return tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
}

// retryDelay is the longest wait after a failure to get a certificate.
const retryDelay = 10 * time.Second

// keepFresh gets a certificate now, at each interval and whenever changed signals. It returns a function for
// tls.Config.GetCertificate. After a failure, such as reading a pair of files while they are being replaced, it keeps
// serving the last good certificate.
func keepFresh(
	ctx context.Context, interval time.Duration, changed <-chan struct{}, get func(context.Context) (tls.Certificate, error),
) (func(*tls.ClientHelloInfo) (*tls.Certificate, error), error) {
	var current atomic.Pointer[tls.Certificate]
	refresh := func() error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		certificate, err := get(ctx)
		if err != nil {
			return fmt.Errorf("getting a certificate: %w", err)
		}
		current.Store(&certificate)
		return nil
	}
	if err := refresh(); err != nil {
		return nil, err
	}
	go func() {
		var failing bool
		for {
			delay := interval
			if failing {
				delay = min(interval, retryDelay)
			}
			select {
			case <-ctx.Done():
				return
			case <-changed:
			case <-time.After(delay):
			}
			err := refresh()
			if err != nil && !failing {
				slog.WarnContext(ctx, "keeping the last certificate", "expires", current.Load().Leaf.NotAfter, "error", err)
			}
			failing = err != nil
		}
	}()
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.Load(), nil }, nil
}
