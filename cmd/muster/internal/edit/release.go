package edit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
)

// releasesInFlight keeps a large fleet quick without crowding the API server.
const releasesInFlight = 16

// ReleaseCommand returns `muster release`.
func ReleaseCommand(caller *connect.Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "release [NODE...]",
		Short: "Remove what nodemuster has put on nodes, for a clean exit",
		Long: `Remove the labels, annotations, resources and taints that nodemuster owns, and its own records,
from the named nodes or from all. What anyone else has set stays.

Stop the planner first, with "helm uninstall" for example, or it puts everything back.`,
		Example: `  muster release --dry-run
  muster release

  # Leave everything in place for another controller to take over.
  muster release --keep-labels`,
	}
	r, format, flags := &releaser{cluster: newCluster(command, caller)}, output.AddFlag(command), command.Flags()
	r.allowed.AddFlag(flags)
	flags.BoolVar(&r.keep, "keep-labels", false, "remove only nodemuster's records, and leave labels, annotations, resources and taints as they are")
	flags.BoolVar(&r.dryRun, "dry-run", false, "show what would go, and write nothing")
	selector := flags.StringP("selector", "l", "", "release only the nodes that match a label selector")
	force := flags.Bool("force", false, "go ahead even though a planner is running")
	command.RunE = func(command *cobra.Command, args []string) error {
		names := nodeNames(args)
		switch {
		case len(names) > 0 && *selector != "":
			return errors.New("name nodes or pass --selector, not both")
		case flags.Changed("selector") && strings.TrimSpace(*selector) == "": // As from a shell variable that is not set.
			return errors.New("--selector is empty; leave it out to release every node")
		}
		if !r.dryRun && !*force {
			if err := r.checkNoPlanner(command.Context(), command.ErrOrStderr()); err != nil {
				return err
			}
		}
		report, failure := r.releaseAll(command.Context(), names, *selector)
		if failure != nil && len(report.Nodes) == 0 {
			return failure
		}
		return errors.Join(format.Print(command.OutOrStdout(), report, report.draw), failure)
	}
	return command
}

// releaseAll goes on past a node that fails.
func (r *releaser) releaseAll(ctx context.Context, names []string, selector string) (*releaseReport, error) {
	var (
		workers  errgroup.Group
		outcomes []*released
	)
	workers.SetLimit(releasesInFlight)
	start := func(name string, node *corev1.Node) {
		outcome := &released{Name: name}
		outcomes = append(outcomes, outcome)
		workers.Go(func() error { outcome.err = r.release(ctx, node, outcome); return nil })
	}
	var failures []error
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		start(name, nil)
	}
	if len(names) == 0 {
		list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return r.client.Nodes().List(ctx, options)
		})
		failures = append(failures, list.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(object runtime.Object) error {
			node := object.(*corev1.Node)
			start(node.Name, node)
			return nil
		}))
	}
	_ = workers.Wait() // Each outcome has its own error.

	report := &releaseReport{DryRun: r.dryRun, Nodes: []*released{}}
	for _, outcome := range outcomes {
		if outcome.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", outcome.Name, outcome.err))
		} else if len(outcome.Removed) > 0 {
			report.Nodes = append(report.Nodes, outcome)
		}
	}
	return report, errors.Join(failures...)
}

type releaseReport struct {
	DryRun bool        `json:"dryRun"`
	Nodes  []*released `json:"nodes"`
}

// released is what became of one node.
type released struct {
	Name    string   `json:"name"`
	Removed []string `json:"removed"`
	// Left are the keys that the record named and that stay.
	Left []string `json:"left,omitempty"`

	err error
}

func (r *releaseReport) draw(screen *output.Screen) {
	removed, left := map[string]int{}, map[string]int{}
	for _, node := range r.Nodes {
		for _, key := range node.Removed {
			removed[key]++
		}
		for _, key := range node.Left {
			left[key]++
		}
	}
	list := func(counts map[string]int, style output.Style, format string) {
		for _, key := range slices.SortedFunc(maps.Keys(counts), cmp.Compare) {
			screen.Linef(style, format, output.Count(counts[key], "node"), key)
		}
	}
	list(removed, output.Bad, "%s: - %s")
	list(left, output.Plain, "%s:   %s stays")
	screen.Break()
	switch {
	case len(r.Nodes) == 0:
		screen.Linef(output.Plain, "Nothing to release.")
	case r.DryRun:
		screen.Linef(output.Heading, "Would release %s. Nothing was written.", output.Count(len(r.Nodes), "node"))
	default:
		screen.Linef(output.Heading, "Released %s.", output.Count(len(r.Nodes), "node"))
	}
}
