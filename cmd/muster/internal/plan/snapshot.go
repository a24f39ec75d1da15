package plan

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/manifest"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func (o *options) planOffline(command *cobra.Command, request *pb.PlanRequest, r *report) error {
	snapshot, saved, err := readSnapshot(o.snapshot, command.InOrStdin())
	if err != nil {
		return err
	}
	unsaved, err := preview.Compile(command.Context(), request, snapshot.Rules.Allowed)
	if err != nil {
		return err
	}
	r.plan = &pb.PlanResponse{}
	if r.plan.Nodes, err = snapshot.Plan(command.Context(), unsaved); err != nil {
		return err
	}
	if o.failOn != "" && r.plan.GetNodes().GetTotal() == 0 {
		return errors.New("the snapshot holds no nodes, so --fail-on would pass any policy")
	}
	r.noteChainedSelectors(saved, request)
	for _, policy := range unsaved.Others {
		kind := v1alpha1.Kind(policy.GetObjectKind().GroupVersionKind().Kind)
		r.unplanned = append(r.unplanned, ownership.RuleID(kind, path.Join(policy.GetNamespace(), policy.GetName())))
	}
	if len(r.unplanned) > 0 {
		r.notef("CleanupPolicies and DeviceNetworks were validated and not planned: a snapshot holds only nodes.")
	}
	if len(findNewTaints(r.plan.GetNodes(), saved, request)) > 0 {
		r.notef("DaemonSets were not checked against the new taints: a snapshot holds only nodes.")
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
	var (
		listing  pb.ListNodesResponse
		snapshot *preview.Snapshot
	)
	text, err := io.ReadAll(manifest.Text(source))
	if err == nil {
		err = protojson.Unmarshal(text, &listing)
	}
	saved := listing.GetRules()
	if err == nil {
		snapshot, err = preview.NewSnapshot(&listing)
	}
	if err != nil {
		// protojson's errors may hold a no-break space, which would be shown escaped.
		return nil, nil, fmt.Errorf("%s is not a snapshot from `muster nodes -o json`: %s", name, strings.ReplaceAll(err.Error(), "\u00a0", " "))
	}
	return snapshot, saved, nil
}
