package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver/dns"
)

func init() {
	// With gRPC's default of 30 s, a client would keep calling the old addresses after a quick rollout.
	dns.SetMinResolutionInterval(time.Second)
}

// ClientOptions say how a program calls a service.
type ClientOptions struct {
	// Insecure means plaintext and no authentication, on loopback only.
	Insecure bool
	// CA holds the authorities to trust, as PEM. It is read for each connection. Nil means the system's.
	CA Source
	// Token holds the caller's token. It is read for each call.
	Token Source
	// ServerName is the name to expect in the certificate. Empty means the service's own, whatever the address.
	ServerName string
	// Dialer opens each connection. Nil means TCP.
	Dialer func(ctx context.Context, address string) (net.Conn, error)
}

// AddFlags registers the client's flags.
func (o *ClientOptions) AddFlags(flags *pflag.FlagSet) {
	o.addInsecureFlag(flags)
	flags.Var(&fileFlag{source: &o.CA}, "ca-file", "PEM `file` of the authorities that vouch for the service called (default: the system's)")
	flags.Var(&fileFlag{source: &o.Token}, "token-file", "`file` of the service-account token to present to the service called")
	flags.StringVar(&o.ServerName, "tls-server-name", o.ServerName, "`name` to expect in the certificate of the service called (default: its own, such as "+Planner.Name+")")
}

func (o *ClientOptions) addInsecureFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&o.Insecure, "insecure", o.Insecure, "use plaintext and no authentication; refused for any address that is not loopback")
}

// Check returns the error that Dial would return for invalid options or an invalid address. It lets a program that
// dials later fail at start-up.
func (o *ClientOptions) Check(address string) error {
	if o.Insecure {
		if err := requireLoopback(address); err != nil {
			return fmt.Errorf("--insecure is refused: %w", err)
		}
		return nil
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return err
	}
	if o.Token == nil {
		return errors.New("calling " + address + " takes --token-file or, on loopback, --insecure")
	}
	return nil
}

// Dial returns a connection to the service at host:port. It connects on first use, reconnects by
// itself, and spreads calls over every address that the host resolves to.
func (o *ClientOptions) Dial(service Service, address string, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	return o.newClient(service, "dns:///", address, append([]grpc.DialOption{
		grpc.WithDisableServiceConfig(), // This avoids a DNS TXT query.
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
	}, extra...)...)
}

// DialOne is Dial for a few small calls to one replica. It takes far less to set up, which matters to a process that
// stands in for thousands of probes.
func (o *ClientOptions) DialOne(service Service, address string) (*grpc.ClientConn, error) {
	return o.newClient(service, "passthrough:///", address,
		grpc.WithReadBufferSize(256), grpc.WithStaticStreamWindowSize(64<<10), grpc.WithIdleTimeout(0), grpc.WithDisableRetry())
}

func (o *ClientOptions) newClient(service Service, scheme, address string, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	if err := o.Check(address); err != nil {
		return nil, err
	}
	options := []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second},
			MinConnectTimeout: 20 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 45 * time.Second, Timeout: 15 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithContextDialer(o.connect),
	}
	if o.Insecure {
		options = append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))
	} else {
		options = append(options,
			grpc.WithAuthority(cmp.Or(o.ServerName, service.Name)),
			grpc.WithTransportCredentials(reloadingTLS{TransportCredentials: credentials.NewTLS(nil), ca: o.CA}),
			grpc.WithPerRPCCredentials(bearer(o.Token)))
	}
	return grpc.NewClient(scheme+address, append(options, extra...)...)
}

// connect opens a connection directly, whatever proxy the environment names.
func (o *ClientOptions) connect(ctx context.Context, address string) (net.Conn, error) {
	if o.Dialer != nil {
		return o.Dialer(ctx, address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// AwaitReady waits until a connection is established. It returns the context's error if that has ended.
func AwaitReady(ctx context.Context, conn *grpc.ClientConn) error {
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		conn.Connect()
		if !conn.WaitForStateChange(ctx, state) {
			break
		}
	}
	return ctx.Err()
}
