package executor

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func (w *cleanupWrite) annotation() string { return ownership.BindingPrefix + w.policyRef.GetName() }

func (w *cleanupWrite) record(ctx context.Context, step *pb.CleanupAction_Record) (string, error) {
	var binding *ownership.Binding
	if step.GetBinding() != "" {
		var err error
		if binding, err = ownership.ParseBinding(step.GetBinding()); err != nil {
			return "", refused("the record is not valid: %v", err)
		}
	}
	// A deleted policy may still take back its marks.
	if _, err := w.liveGrant(ctx); err != nil && (!errors.Is(err, errPolicyGone) || binding.IsStale()) {
		return "", err
	}
	label := ""
	if step.GetStale() {
		label = ownership.StateStale
	}
	patch, err := json.Marshal(kube.MetadataPatch{Metadata: kube.PatchedMetadata{
		UID: w.target.GetUid(), ResourceVersion: w.target.GetResourceVersion(),
		Labels:      map[string]*string{ownership.StateLabel: nilIfEmpty(label)},
		Annotations: map[string]*string{w.annotation(): nilIfEmpty(step.GetBinding())},
	}})
	if err != nil {
		return "", err
	}
	live, err := w.targets.Patch(ctx, w.target.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	switch {
	case apierrors.IsConflict(err):
		return "", stale("the target has changed")
	case isOtherUID(err):
		return "", errGone
	case err != nil:
		return "", err
	case live.GetAnnotations()[w.annotation()] != step.GetBinding() || live.GetLabels()[ownership.StateLabel] != label:
		return live.GetResourceVersion(), refused("admission undid the change to the record")
	}
	return live.GetResourceVersion(), nil
}

func nilIfEmpty(value string) *string {
	if value == "" {
		return nil
	}
	return &value
}
