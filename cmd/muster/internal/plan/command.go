// Package plan holds `muster plan`.
package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/manifest"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/remote"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

type options struct {
	planner          *remote.Planner
	format           *output.Format
	files            manifest.Files
	prune            bool
	failOn, snapshot string
	maxUndecided     uint
}

// Command returns `muster plan`.
func Command(planner *remote.Planner) *cobra.Command {
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what policies would change, before they are applied",
		Long: `Show what would change if the policies in some files were applied over the cluster's or, with no
files, what the cluster's own have yet to change. Dry runs count as enforced. Nothing is written.

With --fail-on, the plan has only what the files change: not what would happen anyway, and nothing
for a dry run. The exit code is then 2 if the plan has

  disruption   a removal, or a new taint on a node in service. Use this to check a pull request.
  removals     a key that is removed, a label value that is edited, a resource that is lowered,
               a failing node that leaves its gate, or an object that is deleted.
  changes      any change.

It is also 2 if the outcome is undecided somewhere, as where an edited rule needs hardware that is
unknown. Otherwise the exit code is 0 for a plan, and 1 for an error.`,
		Example: `  muster plan -f gate.yaml

  # Check a pull request. The folder has every policy that the cluster should have.
  muster plan -f policies/ --prune --fail-on disruption

  # The same with no cluster.
  muster nodes -o json > fleet.json
  muster plan -f policies/ --snapshot fleet.json`,
		Args: cobra.NoArgs,
	}
	o, flags := options{planner: planner, format: output.AddFlag(command)}, command.Flags()
	o.files.AddFlags(command)
	flags.BoolVar(&o.prune, "prune", false, "take the policies that are not in the files as deleted")
	flags.StringVar(&o.failOn, "fail-on", "", "exit with 2 if the files cause this `kind` of change: disruption, removals or changes")
	flags.UintVar(&o.maxUndecided, "max-undecided", 0, "let --fail-on pass a plan that is undecided on this `number` of nodes, targets and policies")
	flags.StringVar(&o.snapshot, "snapshot", "", "plan the node policies against a `file` from \"muster nodes -o json\", with no cluster")
	_ = command.MarkFlagFilename("snapshot", "json")
	_ = command.RegisterFlagCompletionFunc("fail-on", cobra.FixedCompletions(failOnValues, cobra.ShellCompDirectiveNoFileComp))
	command.RunE = func(command *cobra.Command, _ []string) error { return o.run(command) }
	return command
}

func (o *options) run(command *cobra.Command) error {
	switch {
	case o.failOn != "" && !slices.Contains(failOnValues, o.failOn):
		return fmt.Errorf("--fail-on must be %s, %s or %s, not %q", failOnDisruption, failOnRemovals, failOnChanges, o.failOn)
	case o.prune && len(o.files.Paths) == 0:
		return errors.New("--prune needs -f: it takes the policies that are not in the files as deleted")
	case o.snapshot == "-" && slices.Contains(o.files.Paths, "-"):
		return errors.New("-f and --snapshot cannot both read standard input")
	}
	r := &report{}
	request, err := o.request(command, r)
	if err != nil {
		return err
	}
	if o.snapshot != "" {
		err = o.planOffline(command, request, r)
	} else {
		err = o.planOnline(command.Context(), request, r)
	}
	if err != nil {
		return err
	}
	r.noteComparison(request)
	if err := o.format.Print(command.OutOrStdout(), r, r.draw); err != nil {
		return err
	}
	return o.checkFailOn(r)
}

func (o *options) planOnline(ctx context.Context, request *pb.PlanRequest, r *report) error {
	o.planner.PreferAuditor = true
	var saved *pb.RuleSet
	err := o.planner.Call(ctx, func(ctx context.Context, client pb.PlannerServiceClient) (err error) {
		if r.plan, err = client.Plan(ctx, request); err != nil {
			return err
		}
		listing, err := client.ListNodes(ctx, &pb.ListNodesRequest{IncludeRules: true, View: pb.View_VIEW_BASIC, PageSize: 1})
		saved = listing.GetRules()
		return err
	})
	if err != nil {
		return err
	}
	if request.GetCompare() && !r.plan.GetCompared() {
		return errors.New("the planner is older than this muster, and cannot answer --fail-on; upgrade it, or use the muster of its release")
	}
	r.noteChainedSelectors(saved, request)
	if taints := findNewTaints(r.plan.GetNodes(), saved, request); len(taints) > 0 {
		if r.shutOut, err = o.findShutOut(ctx, r.plan.GetNodes(), taints); err != nil {
			r.notef("DaemonSets were not checked against the new taints: %v", err)
		}
	}
	return nil
}
