package trust

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/internal/rpc"
)

func TestAClientHalfAYearBehindTrustsEveryCertificateFor25Years(t *testing.T) {
	const month = 30 * day
	var stored []byte
	var bundles [][]byte
	signers := map[string]bool{}
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for now := start; now.Before(start.AddDate(25, 0, 0)); now = now.Add(month) {
		current, err := parseAuthorities(stored)
		require.NoError(t, err)
		current, err = current.renewed("service", now)
		require.NoError(t, err)
		require.LessOrEqual(t, len(current), 2)
		var bundle []byte
		stored, bundle, err = current.encode()
		require.NoError(t, err)
		require.NotContains(t, string(bundle), "PRIVATE")
		bundles = append(bundles, bundle)

		certificate, err := current.issue([]string{"service"}, now)
		require.NoError(t, err)
		signers[certificate.Leaf.Issuer.CommonName] = true
		for _, known := range [][]byte{bundle, bundles[max(0, len(bundles)-7)]} {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(known)
			for _, at := range []time.Time{now.Add(-time.Minute), now.Add(leafLife)} {
				_, err = certificate.Leaf.Verify(x509.VerifyOptions{DNSName: "service", Roots: roots, CurrentTime: at})
				require.NoError(t, err, "issued %s, checked %s", now, at)
			}
		}
	}
	assert.Len(t, signers, 3)
}

func TestDamagedAuthoritiesAreAnError(t *testing.T) {
	_, err := parseAuthorities([]byte("not PEM"))
	assert.EqualError(t, err, "authority 1: tls: failed to find any PEM data in certificate input")
}

func TestCertificateFilesAreReloaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "pair.pem")
		write := func(name string) {
			made, err := authorities{}.renewed(name, time.Now())
			require.NoError(t, err)
			pair, _, err := made.encode()
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, pair, 0o600))
		}
		server := rpc.NewServerOptions(rpc.Planner)
		served := func() string {
			time.Sleep(1500 * time.Millisecond)
			certificate, err := server.Certificate(nil)
			require.NoError(t, err)
			return certificate.Leaf.Subject.CommonName
		}

		write("first")
		options := Options{CertFile: path, KeyFile: path}
		require.NoError(t, options.Secure(t.Context(), server, &rest.Config{Host: "127.0.0.1:1"}, "default"))
		assert.Contains(t, served(), "first")

		require.NoError(t, os.WriteFile(path, []byte("half written"), 0o600))
		assert.Contains(t, served(), "first")

		write("second")
		assert.Contains(t, served(), "second")
	})
}
