// Package testenv runs a real Kubernetes control plane and the project's own binaries as child
// processes on loopback, for tests, benchmarks and the demo. An error in one of its helpers fails the
// test, whatever a test starts ends with it, and a failed test shows the logs of its processes.
package testenv

import (
	"errors"
	"os"
	"path/filepath"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Cluster is etcd and kube-apiserver, with RBAC, service-account tokens and our CRDs. It has no
// controllers: nothing collects garbage, finishes a namespace's deletion or lifts a new Node's not-ready taint.
type Cluster struct {
	// Dir is a temporary folder that lasts as long as the cluster.
	Dir string
	// Bin is the folder from which services and muster are run. It starts as the one that `make build` fills.
	Bin string
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	// Config, Client and Dynamic are that administrator's, with no rate limit.
	Config  *rest.Config
	Client  kubernetes.Interface
	Dynamic *kube.Client
	// APIServer can be killed and restarted; what it stored stays.
	APIServer *Process

	t T
	// authorities holds the CA file of each secured service. It is empty until Install has run.
	authorities map[rpc.Service]string
}

// Start returns a ready cluster that lasts until the test ends. The flags are added to
// kube-apiserver's. Starting takes seconds, so small tests should share a cluster through For.
func Start(t T, apiServerFlags ...string) *Cluster {
	t.Helper()
	c := &Cluster{Dir: tempDir(t), Bin: Binary(""), t: t, authorities: map[rpc.Service]string{}}
	c.startControlPlane(apiServerFlags)
	c.InstallCRDs(filepath.Join(Chart(), "crds"))
	return c
}

// For returns the same cluster for use by another test, such as a subtest. The processes which that
// test starts are killed at its end, but the objects that it creates stay.
func (c *Cluster) For(t T) *Cluster {
	shared := *c
	shared.t = t
	return &shared
}

// WriteFile writes a new file in Dir, named as os.CreateTemp would, and returns its path.
func (c *Cluster) WriteFile(pattern, content string) string {
	c.t.Helper()
	file, err := os.CreateTemp(c.Dir, pattern)
	Check(c.t, err)
	_, err = file.WriteString(content)
	Check(c.t, errors.Join(err, file.Close()))
	return file.Name()
}

func (c *Cluster) environment() []string {
	return append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl"))
}
