package testenv

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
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

// Insecure is the credentials for a service that was started before Install.
var Insecure = rpc.ClientOptions{Insecure: true}

// Chart returns the chart's folder.
func Chart() string { return filepath.Join(Root(), "deploy", "chart") }

// Helm installs or upgrades the chart. Unlike Install, it does not change how services are started.
func (c *Cluster) Helm(flags ...string) {
	c.t.Helper()
	c.output("helm", append([]string{"upgrade", "--install", "nodemuster", Chart(), "--namespace=" + Namespace, "--create-namespace"}, flags...)...)
}

// Install installs the chart, though nothing here runs its pods. Services that start afterwards run
// as those pods would, but on loopback: with TLS, with tokens and under the chart's RBAC.
func (c *Cluster) Install(helmFlags ...string) {
	c.t.Helper()
	c.Helm(append([]string{"--skip-crds"}, helmFlags...)...)
	for _, service := range []rpc.Service{rpc.Planner, rpc.Executor} {
		// Making the authority here lets a client start before its server, where a pod would wait.
		_, err := trust.Issuer{Client: c.Dynamic, Namespace: Namespace, Service: service}.Issue(c.t.Context())
		Check(c.t, err)
		published, err := c.Client.CoreV1().ConfigMaps(Namespace).Get(c.t.Context(), trust.AuthorityName(service), metav1.GetOptions{})
		Check(c.t, err)
		c.authorities[service] = c.WriteFile("ca-*.crt", published.Data[trust.BundleKey])
	}
}

// Token returns a day's token for one of the chart's accounts. The empty audience is the API server's.
// If a node is given, the token names it, and that Node must exist.
func (c *Cluster) Token(account, audience, node string) string {
	c.t.Helper()
	spec := authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * time.Hour / time.Second))}
	if audience != "" {
		spec.Audiences = []string{audience}
	}
	if node != "" {
		spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: node}
	}
	request, err := c.Client.CoreV1().ServiceAccounts(Namespace).CreateToken(c.t.Context(), account, &authenticationv1.TokenRequest{Spec: spec}, metav1.CreateOptions{})
	Check(c.t, err)
	return request.Status.Token
}

// Credentials returns the options with which an account dials a service. Before Install they are Insecure.
func (c *Cluster) Credentials(service rpc.Service, account, node string) rpc.ClientOptions {
	c.t.Helper()
	authority, secured := c.authorities[service]
	if !secured {
		return Insecure
	}
	return rpc.ClientOptions{CA: rpc.File(authority), Token: rpc.Fixed(c.Token(account, service.Name, node))}
}

// Impersonate writes a kubeconfig in which the administrator acts as someone else, and returns its path.
func (c *Cluster) Impersonate(user string, groups ...string) string {
	c.t.Helper()
	return c.KubeconfigFor(&api.AuthInfo{Token: c.Config.BearerToken, Impersonate: user, ImpersonateGroups: groups})
}

// ForbidPlanner removes a resource, such as "labelrules.nodemuster.io", from the installed planner's
// ClusterRole, and waits until the API server enforces that. It returns a function that puts it back.
// If the role grants only some objects of the resource, name one of them.
func (c *Cluster) ForbidPlanner(resource string, name ...string) (allow func()) {
	c.t.Helper()
	roles := c.Client.RbacV1().ClusterRoles()
	save := func(role *rbacv1.ClusterRole) {
		_, err := roles.Update(c.t.Context(), role, metav1.UpdateOptions{})
		Check(c.t, err)
	}
	original, err := roles.Get(c.t.Context(), rpc.Planner.Name, metav1.GetOptions{})
	Check(c.t, err)
	original.ResourceVersion = ""
	reduced := original.DeepCopy()
	plural, _, _ := strings.Cut(resource, ".")
	for i, rule := range reduced.Rules {
		reduced.Rules[i].Resources = slices.DeleteFunc(rule.Resources, func(name string) bool { return name == plural })
	}
	reduced.Rules = slices.DeleteFunc(reduced.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Resources) == 0 })
	save(reduced)
	get := append([]string{"get", "--all-namespaces", "--as=system:serviceaccount:" + Namespace + ":" + rpc.Planner.Name, resource}, name...)
	Eventually(c.t, func(t *assert.CollectT) {
		_, err := c.Exec(c.t.Context(), "", "kubectl", get...)
		assert.ErrorContains(t, err, "forbidden")
	})
	return func() { save(original) }
}

func (c *Cluster) securityFlags(service rpc.Service, node string) (flags []string) {
	if len(c.authorities) == 0 {
		return []string{"--insecure"}
	}
	if service == rpc.Planner || service == rpc.Executor {
		flags = []string{"--kubeconfig=" + c.KubeconfigFor(&api.AuthInfo{Token: c.Token(service.Name, "", "")}), "--namespace=" + Namespace}
	}
	if called, calls := map[rpc.Service]rpc.Service{rpc.Probe: rpc.Planner, rpc.Provisioner: rpc.Planner, rpc.Planner: rpc.Executor}[service]; calls {
		flags = append(flags, "--ca-file="+c.authorities[called], "--token-file="+c.WriteFile("token-*", c.Token(service.Name, called.Name, node)))
	}
	return flags
}
