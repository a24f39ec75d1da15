package testenv

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/trust"
)

const (
	// Namespace is where Install puts the chart.
	Namespace = "nodemuster"
	// ViewerAccount may query the planner. Each service's account has the service's name.
	ViewerAccount = "nodemuster-viewer"
)

// Chart returns the chart's folder.
func Chart() string { return filepath.Join(Root(), "deploy", "chart") }

// Helm installs or upgrades the chart, and no more.
func (c *Cluster) Helm(ctx context.Context, flags ...string) error {
	_, err := c.Exec(ctx, "", "helm", append([]string{
		"upgrade", "--install", "nodemuster", Chart(), "--namespace=" + Namespace, "--create-namespace",
	}, flags...)...)
	return err
}

// Install installs the chart, though nothing here runs its pods. Services that start afterwards run
// as those pods would, but on loopback: with TLS, with tokens and under the chart's RBAC.
func (c *Cluster) Install(ctx context.Context, helmFlags ...string) error {
	if err := c.Helm(ctx, append([]string{"--skip-crds"}, helmFlags...)...); err != nil {
		return err
	}
	c.authorities = map[rpc.Service]string{}
	for _, service := range []rpc.Service{rpc.Planner, rpc.Executor} {
		// Making the authority here lets a client start before its server, where a pod would wait.
		if _, err := (trust.Issuer{Client: c.Dynamic, Namespace: Namespace, Service: service}).Issue(ctx); err != nil {
			return err
		}
		published, err := c.Client.CoreV1().ConfigMaps(Namespace).Get(ctx, trust.AuthorityName(service), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if c.authorities[service], err = c.WriteFile("ca-*.crt", published.Data[trust.BundleKey]); err != nil {
			return err
		}
	}
	return nil
}

// Token returns a day's token for one of the chart's accounts. The empty audience is the API server's.
// If a node is given, the token names it, and that Node must exist.
func (c *Cluster) Token(ctx context.Context, account, audience, node string) (string, error) {
	spec := authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * time.Hour / time.Second))}
	if audience != "" {
		spec.Audiences = []string{audience}
	}
	if node != "" {
		spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: node}
	}
	request, err := c.Client.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return request.Status.Token, nil
}

// Credentials returns the options with which an account dials a service. Before Install they say Insecure.
func (c *Cluster) Credentials(ctx context.Context, service rpc.Service, account, node string) (rpc.ClientOptions, error) {
	authority, secured := c.authorities[service]
	if !secured {
		return rpc.ClientOptions{Insecure: true}, nil
	}
	token, err := c.Token(ctx, account, service.Name, node)
	return rpc.ClientOptions{CA: rpc.File(authority), Token: rpc.Fixed(token)}, err
}

// ProbeCredentials returns the options with which an existing Node's probe dials a planner.
func (c *Cluster) ProbeCredentials(ctx context.Context, node string) (rpc.ClientOptions, error) {
	return c.Credentials(ctx, rpc.Planner, rpc.Probe.Name, node)
}

// KubeconfigFor writes a kubeconfig for a user, and returns its path.
func (c *Cluster) KubeconfigFor(user *api.AuthInfo) (string, error) {
	path, err := c.WriteFile("kubeconfig-*", "")
	if err != nil {
		return "", err
	}
	return path, c.writeKubeconfig(path, user)
}

// Impersonate writes a kubeconfig in which the administrator acts as someone else, and returns its path.
func (c *Cluster) Impersonate(user string, groups ...string) (string, error) {
	return c.KubeconfigFor(&api.AuthInfo{Token: c.Config.BearerToken, Impersonate: user, ImpersonateGroups: groups})
}

// WriteFile writes a new file in Dir, named as os.CreateTemp would, and returns its path.
func (c *Cluster) WriteFile(pattern, content string) (string, error) {
	file, err := os.CreateTemp(c.Dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(content)
	return file.Name(), errors.Join(err, file.Close())
}

func (c *Cluster) securityFlags(ctx context.Context, service rpc.Service, node string) (flags []string, err error) {
	if c.authorities == nil {
		return []string{"--insecure"}, nil
	}
	if service != rpc.Probe {
		token, tokenErr := c.Token(ctx, service.Name, "", "")
		kubeconfig, fileErr := c.KubeconfigFor(&api.AuthInfo{Token: token})
		flags, err = []string{"--kubeconfig=" + kubeconfig, "--namespace=" + Namespace}, errors.Join(tokenErr, fileErr)
	}
	if called, calls := map[rpc.Service]rpc.Service{rpc.Probe: rpc.Planner, rpc.Planner: rpc.Executor}[service]; calls {
		token, tokenErr := c.Token(ctx, service.Name, called.Name, node)
		path, fileErr := c.WriteFile("token-*", token)
		flags, err = append(flags, "--ca-file="+c.authorities[called], "--token-file="+path), errors.Join(err, tokenErr, fileErr)
	}
	return flags, err
}
