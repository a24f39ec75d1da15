package rpc

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// ClientOptions say how a program calls a service.
type ClientOptions struct {
	// Insecure means plaintext and no authentication, on loopback only.
	Insecure bool
}

// AddFlags registers the client's flags.
func (o *ClientOptions) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.Insecure, "insecure", o.Insecure, "use plaintext and no authentication; refused for any address that is not loopback")
}

// Check reports whether Dial would refuse the address, for callers that dial later.
func (o *ClientOptions) Check(address string) error {
	if !o.Insecure {
		return errors.New("pass --insecure to connect on loopback without TLS")
	}
	if err := requireLoopback(address); err != nil {
		return fmt.Errorf("--insecure is refused: %w", err)
	}
	return nil
}

// Dial returns a connection to the service at host:port. It connects on first use, reconnects by
// itself, and spreads calls over every address that the host resolves to.
func (o *ClientOptions) Dial(_ Service, address string, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	if err := o.Check(address); err != nil {
		return nil, err
	}
	return grpc.NewClient("dns:///"+address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second},
			MinConnectTimeout: 20 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 45 * time.Second, Timeout: 15 * time.Second}),
		grpc.WithDisableServiceConfig(), // Spares a DNS TXT query.
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithNoProxy(),
	}, extra...)...)
}
