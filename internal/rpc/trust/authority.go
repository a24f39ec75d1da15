package trust

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const (
	day           = 24 * time.Hour
	leafLife      = 90 * day
	authorityLife = 10 * 365 * day
	// A new authority is published renewBefore the old one expires. The old one keeps signing until it would expire
	// before a new server certificate does, so clients have nine months to learn of the new one.
	renewBefore = 365 * day
	clockSkew   = time.Hour
)

// authorities are one service's certificate authorities, oldest first.
type authorities []tls.Certificate

// parseAuthorities reads a key, then its certificate, for each authority.
func parseAuthorities(text []byte) (authorities, error) {
	var all authorities
	for len(bytes.TrimSpace(text)) > 0 {
		_, rest := pem.Decode(text)
		_, rest = pem.Decode(rest)
		pair := text[:len(text)-len(rest)]
		authority, err := tls.X509KeyPair(pair, pair)
		if err != nil {
			return nil, fmt.Errorf("authority %d: %w", len(all)+1, err)
		}
		all, text = append(all, authority), rest
	}
	return all, nil
}

// encode returns the form that parseAuthorities reads, and the certificates alone.
func (a authorities) encode() (private, public []byte, err error) {
	for _, authority := range a {
		key, err := keyutil.MarshalPrivateKeyToPEM(authority.PrivateKey)
		if err != nil {
			return nil, nil, err
		}
		certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw})
		private, public = slices.Concat(private, key, certificate), append(public, certificate...)
	}
	return private, public, nil
}

// renewed returns the authorities without those that have expired, and with a new one if none is valid for longer than
// renewBefore.
func (a authorities) renewed(name string, now time.Time) (authorities, error) {
	a = slices.DeleteFunc(slices.Clone(a), func(authority tls.Certificate) bool { return now.After(authority.Leaf.NotAfter) })
	if a.firstToOutlive(now.Add(renewBefore)) != nil {
		return a, nil
	}
	next, err := sign(nil, &x509.Certificate{
		Subject:   pkix.Name{CommonName: name + " authority " + now.UTC().Format(time.DateOnly)},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(authorityLife),
		KeyUsage: x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	})
	return append(a, next), err
}

func (a authorities) firstToOutlive(moment time.Time) *tls.Certificate {
	for i := range a {
		if a[i].Leaf.NotAfter.After(moment) {
			return &a[i]
		}
	}
	return nil
}

// issue makes a server certificate. The receiver must be the result of renewed for the same time.
func (a authorities) issue(names []string, now time.Time) (tls.Certificate, error) {
	return sign(a.firstToOutlive(now.Add(leafLife)), &x509.Certificate{
		Subject:   pkix.Name{CommonName: names[0]},
		DNSNames:  names,
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(leafLife),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

// sign generates a key and a certificate for it. If signer is nil, the certificate is self-signed.
func sign(signer *tls.Certificate, template *x509.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
