package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"google.golang.org/grpc/credentials"
)

// Source yields the current value of a credential.
type Source func(context.Context) (string, error)

// File is a Source that reads a file each time, so that a renewed one needs no restart.
func File(path string) Source {
	return func(context.Context) (string, error) {
		content, err := os.ReadFile(path)
		return strings.TrimSpace(string(content)), err
	}
}

// Fixed is a Source that never changes.
func Fixed(value string) Source {
	return func(context.Context) (string, error) { return value, nil }
}

// fileFlag sets a Source to a File.
type fileFlag struct {
	source *Source
	path   string
}

func (f *fileFlag) String() string { return f.path }
func (f *fileFlag) Type() string   { return "string" }

func (f *fileFlag) Set(path string) error {
	f.path, *f.source = path, File(path)
	_, err := os.Stat(path)
	return err
}

// bearer sends a token with each call.
type bearer Source

func (bearer) RequireTransportSecurity() bool { return true }

func (b bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	token, err := b(ctx)
	return map[string]string{"authorization": "Bearer " + token}, err
}

// reloadingTLS is client TLS that reads the CA bundle again for each handshake, so that a rotated CA needs no restart.
type reloadingTLS struct {
	credentials.TransportCredentials

	ca Source
}

func (r reloadingTLS) Clone() credentials.TransportCredentials { return r }

func (r reloadingTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS13}
	if r.ca != nil {
		bundle, err := r.ca(ctx)
		if err != nil {
			return nil, nil, fmt.Errorf("reading the authorities to trust: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(bundle)) {
			return nil, nil, errors.New("the authorities to trust hold no PEM certificate")
		}
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, conn)
}
