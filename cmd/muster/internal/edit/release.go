package edit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/complete"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/connect"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
)

// ReleaseCommand returns `muster release`.
func ReleaseCommand(caller *connect.Options) *cobra.Command {
	command := &cobra.Command{
		Use:   "release [NODE...]",
		Short: "Remove what nodemuster has put on nodes, for a clean exit",
		Long: `Remove the labels, annotations, resources, conditions and taints that nodemuster owns, and its own
records, from the named nodes or from all. What anyone else has set stays, and so does a label that was
there before a rule took it over.

Stop the planner first, with "helm uninstall" for example, or it puts everything back.`,
		Example: `  muster release --dry-run
  muster release

  # Leave everything in place for another controller to take over.
  muster release --keep-labels`,
	}
	r, format, flags := &releaser{cluster: newCluster(command, caller)}, output.AddFlag(command), command.Flags()
	command.ValidArgsFunction = complete.From(r.completeNode)
	r.allowed.AddFlag(flags)
	flags.BoolVar(&r.keepLabels, "keep-labels", false, "remove only nodemuster's records and conditions, and leave labels, annotations, resources and taints as they are")
	flags.BoolVar(&r.dryRun, "dry-run", false, "show what would go, and write nothing")
	selector := flags.StringP("selector", "l", "", "release only the nodes that match a label selector")
	force := flags.Bool("force", false, "go ahead without checking that no planner is running")
	command.RunE = func(command *cobra.Command, args []string) error {
		names := nodeNames(args)
		switch {
		case len(names) > 0 && *selector != "":
			return errors.New("name nodes or pass --selector, not both")
		case flags.Changed("selector") && strings.TrimSpace(*selector) == "": // An unset shell variable must not release every node.
			return errors.New("--selector is empty; leave it out to release every node")
		}
		if !r.dryRun && !*force {
			if err := r.checkNoPlanner(command.Context()); err != nil {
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

// releaseAll releases the named nodes or, with no names, those that match the selector. A node that fails does not stop
// the rest.
func (r *releaser) releaseAll(ctx context.Context, names []string, selector string) (*releaseReport, error) {
	var (
		workers  errgroup.Group
		outcomes []*nodeResult
	)
	workers.SetLimit(patchesInFlight)
	start := func(name string, node *corev1.Node) {
		outcome := &nodeResult{Name: name}
		outcomes = append(outcomes, outcome)
		workers.Go(func() error { outcome.err = r.release(ctx, node, outcome); return nil })
	}
	var failures []error
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		start(name, nil)
	}
	if len(names) == 0 {
		failures = append(failures, r.eachNode(ctx, selector, func(node *corev1.Node) { start(node.Name, node) }))
	}
	_ = workers.Wait() // Each outcome has its own error.

	report := &releaseReport{DryRun: r.dryRun, Nodes: []*nodeResult{}}
	for _, outcome := range outcomes {
		if outcome.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", outcome.Name, outcome.err))
		} else if len(outcome.Removed) > 0 {
			report.Nodes = append(report.Nodes, outcome)
		}
	}
	return report, errors.Join(failures...)
}
