// Package kube is the programs' client of the API server. It also converts Nodes and attachments into the messages of
// the gRPC API.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// AddConfigFlag registers --kubeconfig.
func AddConfigFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "kubeconfig", "", "path to a kubeconfig (default: $KUBECONFIG, ~/.kube/config or the pod's service account)")
}

// AddNamespaceFlag registers a service's --namespace.
func AddNamespaceFlag(flags *pflag.FlagSet, namespace *string) {
	own, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace") // Absent outside a pod.
	flags.StringVar(namespace, "namespace", cmp.Or(string(own), "default"), "the install's `namespace`; in a pod, the pod's own by default")
}

// Kubeconfig chooses a cluster and a user, as kubectl's flags do.
type Kubeconfig struct {
	// Path is empty for the usual places, and Context for the current one.
	Path, Context string
}

func (k Kubeconfig) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.Path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.Context})
}

// Namespace returns the namespace in which kubectl would put an object that names none.
func (k Kubeconfig) Namespace() string {
	namespace, _, _ := k.loader().Namespace() // There may be no kubeconfig.
	return cmp.Or(namespace, "default")
}

// Contexts returns the sorted names of the contexts, or none if the kubeconfig cannot be read.
func (k Kubeconfig) Contexts() []string {
	raw, _ := k.loader().RawConfig()
	return slices.Sorted(maps.Keys(raw.Contexts))
}

// Config loads the current context of the kubeconfig at path or, when that is empty, from the usual places.
func Config(path string) (*rest.Config, error) { return Kubeconfig{Path: path}.Load() }

// Load returns the configuration of a client.
func (k Kubeconfig) Load() (*rest.Config, error) {
	config, err := k.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig was found: pass --kubeconfig, or set $KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	// Callers bound their own concurrency, and the API server sets the pace with 429s.
	config.QPS = -1
	// Inside a cluster, decompressing a large list takes longer than receiving it uncompressed.
	config.DisableCompression = true
	return config, nil
}
