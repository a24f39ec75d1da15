package trust

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

const (
	// BundleKey holds, in a service's ConfigMap, the authorities that its clients should trust.
	BundleKey = "ca.crt"
	// authoritiesKey holds the authorities with their private keys, in the service's Secret.
	authoritiesKey = "authorities.pem"
)

// AuthorityName names both the Secret and the ConfigMap of a service.
func AuthorityName(service rpc.Service) string { return service.Name + "-ca" }

// Issuer is a service's own certificate authority, which its replicas share through a Secret. The chart creates that
// Secret and the ConfigMap empty, so that its rendered output contains no private key.
type Issuer struct {
	Client    *kube.Client
	Namespace string
	Service   rpc.Service
}

// Issue returns a new certificate, having made or renewed the authority and published it as needed.
func (i Issuer) Issue(ctx context.Context) (certificate tls.Certificate, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		// The ConfigMap is read before the Secret. If another replica publishes a newer authority meanwhile, our update
		// of the ConfigMap then conflicts and cannot overwrite it.
		published, err := getOrRecreate(ctx, i, i.Client.ConfigMaps(i.Namespace), "ConfigMap")
		if err != nil {
			return err
		}
		now := time.Now()
		current, bundle, err := i.renew(ctx, now)
		if err != nil {
			return err
		}
		if published.Data[BundleKey] != bundle {
			published.Data = map[string]string{BundleKey: bundle}
			if _, err := i.Client.ConfigMaps(i.Namespace).Update(ctx, published, metav1.UpdateOptions{}); err != nil {
				return err
			}
			slog.InfoContext(ctx, "published the certificate authorities", "configMap", published.Name, "count", len(current))
		}
		name := i.Service.Name
		certificate, err = current.issue([]string{name, name + "." + i.Namespace, name + "." + i.Namespace + ".svc"}, now)
		return err
	})
	return certificate, err
}

func (i Issuer) renew(ctx context.Context, now time.Time) (current authorities, bundle string, err error) {
	secret, err := getOrRecreate(ctx, i, i.Client.Secrets(i.Namespace), "Secret")
	if err != nil {
		return nil, "", err
	}
	if current, err = parseAuthorities(secret.Data[authoritiesKey]); err != nil {
		return nil, "", fmt.Errorf("%s in the Secret %s/%s is damaged; delete the Secret to get a new authority: %w", authoritiesKey, i.Namespace, secret.Name, err)
	}
	if current, err = current.renewed(i.Service.Name, now); err != nil {
		return nil, "", err
	}
	private, public, err := current.encode()
	if err == nil && !bytes.Equal(private, secret.Data[authoritiesKey]) {
		secret.Data = map[string][]byte{authoritiesKey: private}
		_, err = i.Client.Secrets(i.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
	}
	return current, string(public), err
}
