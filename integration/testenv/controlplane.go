package testenv

import (
	"bytes"
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/nodemuster/nodemuster/internal/kube"
)

// ServiceRange holds the cluster's Service addresses. The API server has the first.
const ServiceRange = "10.96.0.0/24"

func (c *Cluster) startControlPlane(extraFlags []string) {
	c.t.Helper()
	store, address, token := c.startEtcd(), FreeAddress(), rand.Text()
	host, port, _ := net.SplitHostPort(address)
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, []net.IP{net.IPv4(10, 96, 0, 1)}, nil)
	Check(c.t, err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	Check(c.t, err)
	file := func(name string, content []byte) string {
		path := filepath.Join(c.Dir, name)
		Check(c.t, os.WriteFile(path, content, 0o600))
		return path
	}
	signingKeyFile := file("tokens.key", signingKey)
	flags := []string{
		"--etcd-servers=" + store,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--tls-cert-file=" + file("apiserver.crt", certificate), "--tls-private-key-file=" + file("apiserver.key", key),
		"--token-auth-file=" + file("tokens.csv", []byte(token+",admin,1,system:masters\n")),
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + signingKeyFile, "--service-account-signing-key-file=" + signingKeyFile,
		"--service-cluster-ip-range=" + ServiceRange, "--endpoint-reconciler-type=none",
		// No controller makes each namespace's default account, and pods would be refused without it.
		"--disable-admission-plugins=ServiceAccount",
	}
	// Some flags add up when they are repeated, so the caller's replace ours.
	for _, extra := range extraFlags {
		name, _, _ := strings.Cut(extra, "=")
		flags = slices.DeleteFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, name+"=") })
	}
	c.Config = &rest.Config{Host: "https://" + address, BearerToken: token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}}
	c.Client, err = kubernetes.NewForConfig(c.Config)
	Check(c.t, err)
	c.Dynamic, err = kube.NewClient(c.Config)
	Check(c.t, err)
	c.Kubeconfig = c.KubeconfigFor(&api.AuthInfo{Token: token})
	c.APIServer = c.start("kube-apiserver", append(flags, extraFlags...)...)
	c.APIServer.ready = func(ctx context.Context) error {
		if err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		_, err := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	}
	Check(c.t, c.APIServer.WaitReady(c.t.Context()))
}

func (c *Cluster) startEtcd() (url string) {
	c.t.Helper()
	url = "http://" + FreeAddress()
	flags := []string{
		"--data-dir=" + filepath.Join(c.Dir, "etcd"), "--quota-backend-bytes=8589934592",
		"--listen-client-urls=" + url, "--advertise-client-urls=" + url, "--listen-peer-urls=http://" + FreeAddress(),
		"--heartbeat-interval=10", "--election-timeout=100",
	}
	path, err := Find("etcd")
	Check(c.t, err)
	if help, _ := exec.CommandContext(c.t.Context(), path, "--help").CombinedOutput(); bytes.Contains(help, []byte("--unsafe-no-fsync")) {
		flags = append(flags, "--unsafe-no-fsync")
	}
	Check(c.t, c.start(path, flags...).await(c.t.Context(), func(ctx context.Context) error {
		_, err := get(ctx, http.DefaultTransport, url+"/health")
		return err
	}))
	return url
}

// KubeconfigFor writes a kubeconfig for a user, and returns its path.
func (c *Cluster) KubeconfigFor(user *api.AuthInfo) string {
	c.t.Helper()
	const name = "nodemuster"
	text, err := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{name: user},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	Check(c.t, err)
	return c.WriteFile("kubeconfig-*", string(text))
}

// StartScheduler starts a real kube-scheduler. Pods made before it has synced are scheduled once it has.
func (c *Cluster) StartScheduler() {
	c.t.Helper()
	c.Run("kube-scheduler", "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0")
}
