package executor

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// patchOperation is one operation of a JSON patch.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// applyStatus replaces a policy's status, provided that its spec is still the one described.
func (e *Executor) applyStatus(ctx context.Context, action *pb.StatusAction) (string, error) {
	ref := action.GetPolicy()
	kind, version := v1alpha1.Kind(ref.GetKind()), ref.GetResourceVersion()
	switch {
	case !kind.Known():
		return "", refused("%q is not a kind of policy", kind)
	case version == "":
		return "", refused("a status needs the version of the policy that it describes")
	case !json.Valid([]byte(action.GetStatusJson())):
		return "", refused("the status is not JSON")
	}
	policies := e.cluster.Resource(kind.Resource()).Namespace(ref.GetNamespace())

	write := func() error {
		// A merge patch would keep the fields that the new status leaves out.
		patch, err := json.Marshal([]patchOperation{
			{"replace", "/metadata/resourceVersion", version},
			{"add", "/status", json.RawMessage(action.GetStatusJson())},
		})
		if err != nil {
			return err
		}
		live, err := policies.Patch(ctx, ref.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager}, "status")
		if err == nil {
			version = live.GetResourceVersion()
		}
		return err
	}
	reread := func() error {
		live, err := policies.Get(ctx, ref.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if string(live.GetUID()) != ref.GetUid() {
			return errGone
		}
		version = live.GetResourceVersion()
		if live.GetGeneration() != ref.GetGeneration() {
			return stale("the policy is now at generation %d", live.GetGeneration())
		}
		return nil
	}
	err := retryOnConflict(ctx, write, reread)
	return version, err
}
