package plan

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/preview"
	"github.com/nodemuster/nodemuster/internal/ownership"
	"github.com/nodemuster/nodemuster/internal/schema"
)

// maxBadDocuments is how many invalid documents are reported before reading stops.
const maxBadDocuments = 10

// anyDomain allows every key. Only the planner or the snapshot knows the install's --allowed-domains, so reserved keys
// are checked later.
var anyDomain = ownership.AllowedDomains{"kubernetes.io", "k8s.io"}

// request reads and checks the files, so that a bad one is refused before any planner is called.
func (o *options) request(command *cobra.Command, r *report) (*pb.PlanRequest, error) {
	documents, err := o.files.Read(command.InOrStdin())
	if err != nil {
		return nil, err
	}
	var (
		request   = &pb.PlanRequest{Prune: o.prune, Compare: o.failOn != ""}
		faults    []error
		others    []string
		namespace = sync.OnceValue(o.planner.ContextNamespace)
	)
	for _, document := range documents {
		// A document with one of our kinds or with our API group is validated, even if the other is wrong. That is a
		// typing error, and if the document were skipped, --prune would take the policy as deleted.
		if !v1alpha1.Kind(document.GetKind()).Known() && !strings.HasPrefix(document.GetAPIVersion(), v1alpha1.GroupVersion.Group) {
			others = append(others, document.GetKind()+"/"+document.GetName())
			continue
		}
		if v1alpha1.Kind(document.GetKind()).Info().Namespaced && document.GetNamespace() == "" {
			document.SetNamespace(namespace())
		}
		var object *structpb.Struct
		err := schema.Admit(&document.Unstructured)
		if err == nil {
			object, err = structpb.NewStruct(document.Object)
		}
		if err == nil {
			request.Policies, request.Sources = append(request.Policies, object), append(request.Sources, document.Source())
		} else if faults = append(faults, fmt.Errorf("%s: %w", document.Source(), err)); len(faults) == maxBadDocuments {
			break
		}
	}
	_, err = preview.Compile(command.Context(), request, anyDomain)
	switch err = errors.Join(append(faults, err)...); {
	case err != nil:
		return nil, err
	case len(o.files.Paths) > 0 && len(request.GetPolicies()) == 0 && len(others) > 0:
		return nil, fmt.Errorf("the files contain no nodemuster policy, only %s; `muster import` converts other controllers' rules", output.Some(others))
	case len(o.files.Paths) > 0 && len(request.GetPolicies()) == 0:
		return nil, fmt.Errorf("no policy was found in %s", strings.Join(o.files.Paths, ", "))
	case len(others) > 0:
		r.notef("Passed over what is not a policy: %s.", output.Some(others))
	}
	return request, nil
}
