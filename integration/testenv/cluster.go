// Package testenv runs a real Kubernetes control plane and the project's own binaries as child
// processes on loopback, for tests, benchmarks and the demo. Package clustertest wraps it for tests.
package testenv

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/rpc"
)

// Cluster is etcd and kube-apiserver, with RBAC, service-account tokens and our CRDs. It has no
// controllers: nothing collects garbage, finishes a namespace's deletion or lifts a new Node's not-ready taint.
type Cluster struct {
	// Dir is a temporary folder that Stop removes.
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

	// authorities holds the CA file of each secured service, once Install has run.
	authorities map[rpc.Service]string

	mu        sync.Mutex
	processes []*Process
}

// Start returns a ready cluster. The flags are added to kube-apiserver's. The context bounds the
// start alone: the cluster runs until Stop.
func Start(ctx context.Context, apiServerFlags ...string) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "nodemuster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, Bin: Binary(""), Kubeconfig: filepath.Join(dir, "kubeconfig")}
	if err = c.startControlPlane(ctx, apiServerFlags); err == nil {
		err = c.InstallCRDs(ctx, filepath.Join(Chart(), "crds"))
	}
	if err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

// Stop kills every process, newest first, and removes Dir.
func (c *Cluster) Stop() error {
	for _, p := range slices.Backward(c.Processes()) {
		p.Kill()
	}
	return os.RemoveAll(c.Dir)
}

// Processes returns every process started so far, oldest first.
func (c *Cluster) Processes() []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.processes)
}

func (c *Cluster) environment() []string {
	return append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl"))
}
