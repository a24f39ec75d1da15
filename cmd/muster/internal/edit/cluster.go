// Package edit holds the commands that write to Nodes and policies with the caller's own kubeconfig:
// accept, approve, override and release. They need no planner.
package edit

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// fieldManager is the command's name in an object's managedFields.
const fieldManager = "muster"

// cluster is a client of the API server that has the user's own credentials.
type cluster struct {
	caller *connect.Options
	client *kube.Client
	// metadata reads objects without their spec and status.
	metadata metadata.Interface
}

// newCluster returns a cluster whose client is made just before the command runs, once the flags are parsed.
func newCluster(command *cobra.Command, caller *connect.Options) *cluster {
	c := &cluster{caller: caller}
	command.PreRunE = func(*cobra.Command, []string) error { return c.connect() }
	return c
}

func (c *cluster) connect() error {
	config, err := c.caller.Config()
	if err == nil {
		c.client, err = kube.NewClient(config)
	}
	if err == nil {
		c.metadata, err = metadata.NewForConfig(config)
	}
	return err
}

// nodeNames strips the "node/" that `kubectl get nodes -o name` puts before each name.
func nodeNames(args []string) (names []string) {
	for _, arg := range args {
		names = append(names, strings.TrimPrefix(arg, "node/"))
	}
	return names
}

// untilRepaired ends a sentence about what a damaged record keeps the planner from doing.
const untilRepaired = "until the annotation " + ownership.RecordAnnotation + " is restored or removed"

// effect says what an annotation does to a node, and what it does if the node's record is damaged.
type effect struct {
	usual, ifDamaged string
	// corrected, if it is set, returns the value that a patched Node turns out to need instead, or nil.
	corrected func(*corev1.Node) *string
}

// annotate sets an annotation on each node, or removes it for a nil value. A node that fails does not stop the rest.
func (c *cluster) annotate(command *cobra.Command, names []string, key string, value *string, done effect) error {
	patch := func(name string, value *string) (*corev1.Node, error) {
		changes := []*pb.Change{{Field: pb.Field_FIELD_ANNOTATION, Key: key, To: value}}
		return c.client.PatchNode(command.Context(), kube.NodePatch{Name: name, Changes: changes, FieldManager: fieldManager})
	}
	messages, failures := make([]string, len(names)), make([]error, len(names))
	var workers errgroup.Group
	workers.SetLimit(patchesInFlight)
	for i, name := range names {
		workers.Go(func() error {
			node, err := patch(name, value)
			if err == nil && done.corrected != nil {
				if corrected := done.corrected(node); corrected != nil {
					node, err = patch(name, corrected)
				}
			}
			if failures[i], messages[i] = err, done.usual; err == nil {
				if _, err := recordOf(node); err != nil {
					messages[i] = done.ifDamaged
				}
			}
			return nil
		})
	}
	_ = workers.Wait() // Each node has its own error.
	for i, name := range names {
		if failures[i] == nil {
			fmt.Fprintln(command.OutOrStdout(), output.Safe(name+": "+messages[i]))
		}
	}
	return errors.Join(failures...)
}
