// Package kube is how the programs reach the API server, and the few facts about Nodes that they share.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"os"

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

func loader(path string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
}

// ContextNamespace is where kubectl, with the same kubeconfig, would put an object that names no namespace.
func ContextNamespace(path string) string {
	namespace, _, _ := loader(path).Namespace() // There may be no kubeconfig.
	return cmp.Or(namespace, "default")
}

// Config loads the kubeconfig at path or, when that is empty, from the usual places.
func Config(path string) (*rest.Config, error) {
	config, err := loader(path).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig was found: pass --kubeconfig, or set $KUBECONFIG")
	}
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	// Callers bound their own concurrency, and the API server sets the pace with 429s.
	config.QPS = -1
	// Inflating a list costs more than fetching it whole inside a cluster.
	config.DisableCompression = true
	return config, nil
}
