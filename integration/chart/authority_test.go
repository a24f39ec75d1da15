package chart

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/rpc"
	"github.com/nodemuster/nodemuster/internal/rpc/trust"
)

// awaitTrusted returns the published bundle once the Secret is filled and the bundle vouches for every replica.
func awaitTrusted(t *testing.T, c *testenv.Cluster, service rpc.Service, replicas []*testenv.Service) (bundle string) {
	t.Helper()
	testenv.Eventually(t, func(collect *assert.CollectT) {
		secret, err := c.Client.CoreV1().Secrets(testenv.Namespace).Get(t.Context(), trust.AuthorityName(service), metav1.GetOptions{})
		require.NoError(collect, err)
		published, err := c.Client.CoreV1().ConfigMaps(testenv.Namespace).Get(t.Context(), trust.AuthorityName(service), metav1.GetOptions{})
		require.NoError(collect, err)
		bundle = published.Data[trust.BundleKey]
		require.Contains(collect, string(secret.Data["authorities.pem"]), bundle)

		roots := x509.NewCertPool()
		require.True(collect, roots.AppendCertsFromPEM([]byte(bundle)))
		for _, replica := range replicas {
			conn, err := tls.Dial("tcp", replica.MetricsAddress, &tls.Config{RootCAs: roots, ServerName: service.Name})
			require.NoError(collect, err)
			require.NoError(collect, conn.Close())
		}
	})
	return bundle
}

func TestAServiceRepairsItsAuthority(t *testing.T) {
	c := testenv.Start(t)
	c.Install()
	services := map[rpc.Service][]*testenv.Service{
		rpc.Planner:  {c.StartPlanner(), c.StartPlanner()},
		rpc.Executor: {c.StartExecutor()},
	}
	empty := []string{"patch", "--type=merge", `--patch={"data": null}`}
	for _, when := range []string{"while it is stopped", "while it runs"} {
		for _, damage := range []struct {
			name     string
			kubectl  []string
			replaces bool
		}{
			{"the Secret is emptied", append(empty, "secret"), true},
			{"the ConfigMap is emptied", append(empty, "configmap"), false},
			{"the Secret is deleted", []string{"delete", "secret"}, true},
			{"the ConfigMap is deleted", []string{"delete", "configmap"}, false},
			{"both are deleted", []string{"delete", "secret,configmap"}, true},
		} {
			t.Run(damage.name+" "+when, func(t *testing.T) {
				c, before := c.For(t), map[rpc.Service]string{}
				for service, replicas := range services {
					before[service] = awaitTrusted(t, c, service, replicas)
					var stopped []*testenv.Service
					if when == "while it is stopped" {
						stopped = replicas
					}
					for _, replica := range stopped {
						replica.Kill()
					}
					c.Kubectl(append(damage.kubectl, trust.AuthorityName(service), "--namespace="+testenv.Namespace)...)
					for _, replica := range stopped {
						require.NoError(t, replica.Start())
					}
				}
				for service, replicas := range services {
					assert.Equal(t, damage.replaces, awaitTrusted(t, c, service, replicas) != before[service], service.Name)
				}
			})
		}
	}

	// Helm still takes the objects that the services made for its own.
	_, err := c.Exec(t.Context(), "", "helm", "uninstall", "nodemuster", "--namespace="+testenv.Namespace)
	require.NoError(t, err)
	assert.Empty(t, c.Kubectl("get", "secrets,configmaps", "--namespace="+testenv.Namespace, "--output=name"))
}
