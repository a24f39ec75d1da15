// Package edit holds the commands that write to Nodes with the caller's own kubeconfig:
// accept, override and release. They need no planner.
package edit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/internal/kube"
)

// cluster is the API server, as the caller.
type cluster struct {
	config *rest.Config
	client *kube.Client
}

// newCluster loads the caller's kubeconfig before the command runs.
func newCluster(command *cobra.Command, caller *connect.Options) *cluster {
	c := &cluster{}
	command.PreRunE = func(*cobra.Command, []string) error { return c.load(caller) }
	return c
}

func (c *cluster) load(caller *connect.Options) (err error) {
	if c.config, err = caller.Config(); err != nil {
		return err
	}
	c.client, err = kube.NewClient(c.config)
	return err
}

// nodeNames also takes names as `kubectl get nodes -o name` prints them.
func nodeNames(args []string) (names []string) {
	for _, arg := range args {
		names = append(names, strings.TrimPrefix(arg, "node/"))
	}
	return names
}

func (c *cluster) patch(ctx context.Context, name string, p *kube.NodePatch, subresource ...string) (*corev1.Node, error) {
	body, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	return c.client.Nodes().Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: "muster"}, subresource...)
}

// annotate sets an annotation on each node, or removes it for a nil value. A node that fails does not stop the rest.
func (c *cluster) annotate(command *cobra.Command, names []string, key string, value *string, done string) error {
	var p kube.NodePatch
	p.Metadata.Annotations = map[string]*string{key: value}
	var failures []error
	for _, name := range names {
		if _, err := c.patch(command.Context(), name, &p); err != nil {
			failures = append(failures, err)
			continue
		}
		fmt.Fprintln(command.OutOrStdout(), output.Safe(name+": "+done))
	}
	return errors.Join(failures...)
}
