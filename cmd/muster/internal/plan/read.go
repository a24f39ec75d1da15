package plan

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/nodemuster/nodemuster/cmd/muster/internal/admission"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/manifest"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/preview"
	"github.com/nodemuster/nodemuster/services/policy"
)

// faultyShown is how many bad documents are named before reading stops.
const faultyShown = 10

// anyDomain leaves the check on reserved keys to the planner, which knows the install's list.
var anyDomain = policy.AllowedDomains{"kubernetes.io", "k8s.io"}

// request reads and checks the files, so that a bad one is refused before any planner is called.
func (o *options) request(command *cobra.Command, r *report) (*pb.PlanRequest, error) {
	documents, err := o.files.Read(command.InOrStdin())
	if err != nil {
		return nil, err
	}
	var (
		request = &pb.PlanRequest{Prune: o.prune}
		server  admission.Server
		faults  []error
		others  []string
	)
	for _, document := range documents {
		// What is nearly ours is a typing error, and must not be passed over: --prune would take it as deleted.
		if !policy.Kind(document.GetKind()).Known() && !strings.HasPrefix(document.GetAPIVersion(), policy.GroupVersion.Group) {
			others = append(others, document.GetKind()+"/"+document.GetName())
			continue
		}
		var object *structpb.Struct
		err := server.Admit(command.Context(), &document.Unstructured)
		if err == nil {
			object, err = structpb.NewStruct(document.Object)
		}
		if err == nil {
			request.Policies, request.Sources = append(request.Policies, object), append(request.Sources, document.Source())
		} else if faults = append(faults, fmt.Errorf("%s: %w", document.Source(), err)); len(faults) == faultyShown {
			break
		}
	}
	_, err = preview.Compile(command.Context(), request, anyDomain)
	switch err = errors.Join(append(faults, err)...); {
	case err != nil:
		return nil, err
	case len(o.files.Paths) > 0 && len(request.GetPolicies()) == 0 && len(others) > 0:
		return nil, fmt.Errorf("the files hold no nodemuster policy, only %s; `muster import` converts other controllers' rules", output.Some(others))
	case len(o.files.Paths) > 0 && len(request.GetPolicies()) == 0:
		return nil, fmt.Errorf("no policy was found in %s", strings.Join(o.files.Paths, ", "))
	case len(others) > 0:
		r.notef("Passed over what is not a policy: %s.", output.Some(others))
	}
	return request, nil
}

func (o *options) planOffline(command *cobra.Command, request *pb.PlanRequest, r *report) error {
	snapshot, err := readSnapshot(o.snapshot, command.InOrStdin())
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
	if len(unsaved.Cleanups)+len(unsaved.Networks) > 0 {
		r.notef("CleanupPolicies and DeviceNetworks were validated and not planned: a snapshot holds only nodes.")
	}
	if r.addsTaints() {
		r.notef("DaemonSets were not checked against the new taints: a snapshot holds only nodes.")
	}
	return nil
}

func readSnapshot(path string, stdin io.Reader) (*preview.Snapshot, error) {
	source := stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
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
	if err == nil {
		snapshot, err = preview.NewSnapshot(&listing)
	}
	if err != nil {
		// protojson's errors may hold a no-break space, which would be shown escaped.
		return nil, fmt.Errorf("%s is not a snapshot from `muster nodes -o json`: %s", path, strings.ReplaceAll(err.Error(), "\u00a0", " "))
	}
	return snapshot, nil
}
