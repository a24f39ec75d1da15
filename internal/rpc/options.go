package rpc

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// ServerOptions say how a service listens. The embedded ClientOptions say how it calls others.
type ServerOptions struct {
	ClientOptions

	Service       Service
	Listen        string
	MetricsListen string

	// Certificate and Reviewer are needed unless Insecure is set. Package trust supplies both.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	Reviewer    Reviewer
}

// NewServerOptions returns a service's defaults, which listen on loopback.
func NewServerOptions(service Service) *ServerOptions {
	return &ServerOptions{
		Service:       service,
		Listen:        net.JoinHostPort("127.0.0.1", strconv.Itoa(service.Port)),
		MetricsListen: net.JoinHostPort("127.0.0.1", strconv.Itoa(service.MetricsPort)),
	}
}

// AddFlags registers the server's flags and those of ClientOptions.
func (o *ServerOptions) AddFlags(flags *pflag.FlagSet) {
	if o.Service == Executor { // The executor calls no other service.
		o.addInsecureFlag(flags)
	} else {
		o.ClientOptions.AddFlags(flags)
	}
	if o.Service.Port != 0 {
		flags.StringVar(&o.Listen, "listen", o.Listen, "gRPC `address`")
	}
	flags.StringVar(&o.MetricsListen, "metrics-listen", o.MetricsListen, "HTTP `address` for /metrics, /healthz and /readyz")
}

func (o *ServerOptions) secured() bool { return !o.Insecure && !o.Service.local }

func (o *ServerOptions) validate() error {
	if o.secured() {
		if o.Certificate == nil || o.Reviewer == nil {
			return errors.New("a server needs a certificate and a way to check its callers, or else --insecure")
		}
		return nil
	}
	why := "--insecure is refused"
	if !o.Insecure {
		why = "the " + strings.TrimPrefix(o.Service.Name, "nodemuster-") + " cannot check its callers"
	}
	if err := requireLoopback(o.Listen); err != nil {
		return fmt.Errorf("%s: --listen: %w", why, err)
	}
	if err := requireLoopback(o.MetricsListen); err != nil {
		return fmt.Errorf("%s: --metrics-listen: %w", why, err)
	}
	return nil
}

// requireLoopback returns an error unless the host is localhost or a loopback IP address. It does not resolve other
// names, because a name can point elsewhere after the check.
func requireLoopback(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	if ip, err := netip.ParseAddr(host); host == "localhost" || err == nil && ip.IsLoopback() {
		return nil
	}
	return fmt.Errorf("%q is not a loopback address", address)
}
