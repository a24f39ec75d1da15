package plan

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/snapshot"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
)

func (o *options) planOffline(command *cobra.Command, request *pb.PlanRequest, r *report) error {
	fleet, saved, err := readSnapshot(o.snapshot, command.InOrStdin())
	if err != nil {
		return err
	}
	unsaved, err := preview.Compile(command.Context(), request, fleet.Rules.Allowed)
	if err != nil {
		return err
	}
	r.plan = &pb.PlanResponse{}
	if r.plan.Nodes, err = fleet.Plan(command.Context(), unsaved); err != nil {
		return err
	}
	if o.failOn != "" && r.plan.GetNodes().GetTotal() == 0 {
		return errors.New("the snapshot has no nodes, so --fail-on would pass any policy")
	}
	r.noteChainedSelectors(saved, request)
	r.unplanned = unsaved.ChangedOthers(saved.GetSpecDigests())
	if len(r.unplanned) > 0 || len(unsaved.Others) > 0 && !unsaved.Compare {
		r.notef("CleanupPolicies and DeviceNetworks were validated and not planned: a snapshot has only nodes.")
	}
	if len(findNewTaints(r.plan.GetNodes(), saved, request)) > 0 {
		r.notef("DaemonSets were not checked against the new taints: a snapshot has only nodes.")
	}
	return nil
}

func readSnapshot(name string, stdin io.Reader) (*preview.Snapshot, *pb.RuleSet, error) {
	source := stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, nil, err
		}
		defer file.Close()
		source = file
	}
	listing, err := snapshot.Read(source)
	saved := listing.GetRules()
	var fleet *preview.Snapshot
	if err == nil {
		fleet, err = preview.NewSnapshot(listing)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not a snapshot from `muster nodes -o json`: %w", name, err)
	}
	return fleet, saved, nil
}
