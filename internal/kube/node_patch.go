package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// PatchTimeout is how long the API server may work on one of the executor's patches to a Node.
// Without it, the server would go on for up to a minute after the caller had gone.
const PatchTimeout = 10 * time.Second

// ErrTaintsAndStatus is the error for a patch that changes both. Resources and conditions are written through the status
// subresource, which accepts labels and annotations too but silently ignores taints.
var ErrTaintsAndStatus = errors.New("one patch cannot change both taints and resources or conditions")

// NodePatch is a set of changes to a Node's labels, annotations, resources, conditions and taints, made in one write.
type NodePatch struct {
	Name string
	// UID and ResourceVersion are optional preconditions.
	UID, ResourceVersion string
	// Taints are all of the Node's taints at ResourceVersion. A patch replaces the whole list, so one
	// that changes a taint needs both fields, or it would erase the taints of other writers.
	Taints []corev1.Taint
	// Changes set each key to its To, or remove the key if To is nil. Their From is not checked.
	Changes []*pb.Change

	FieldManager string
	// Timeout is sent to the API server, unless it is zero.
	Timeout time.Duration
}

func touchesStatus(changes []*pb.Change) bool {
	return slices.ContainsFunc(changes, func(change *pb.Change) bool { return ownership.IsInStatus(change.GetField()) })
}

// FitOnePatch reports whether some changes can be made in one write.
func FitOnePatch(changes []*pb.Change) bool {
	return !touchesStatus(changes) || !slices.ContainsFunc(changes, func(change *pb.Change) bool { return change.GetField() == pb.Field_FIELD_TAINT })
}

// PatchNode sends a patch, and returns the Node as the patch left it, with the fields that Nodes gives.
func (c *Client) PatchNode(ctx context.Context, patch NodePatch) (*corev1.Node, error) {
	body, err := patch.encode()
	if err != nil {
		return nil, err
	}
	request := c.slimNodes.Patch(types.StrategicMergePatchType).Resource("nodes").Name(patch.Name)
	if touchesStatus(patch.Changes) {
		request = request.SubResource("status")
	}
	options := &metav1.PatchOptions{FieldManager: patch.FieldManager, FieldValidation: metav1.FieldValidationIgnore}
	node := &corev1.Node{}
	return node, request.VersionedParams(options, parameters{}).Timeout(patch.Timeout).Body(body).Do(ctx).Into(node)
}

func (p NodePatch) encode() ([]byte, error) {
	if !FitOnePatch(p.Changes) {
		return nil, ErrTaintsAndStatus
	}
	var body struct {
		MetadataPatch

		Spec struct {
			Taints []corev1.Taint `json:"taints"`
		} `json:"spec,omitzero"`
		Status struct {
			Capacity    map[string]*string `json:"capacity,omitempty"`
			Allocatable map[string]*string `json:"allocatable,omitempty"`
			Conditions  []conditionPatch   `json:"conditions,omitempty"`
		} `json:"status,omitzero"`
	}
	body.Metadata.UID, body.Metadata.ResourceVersion = p.UID, p.ResourceVersion
	taints := p.Taints
	for _, change := range p.Changes {
		switch change.GetField() {
		case pb.Field_FIELD_LABEL:
			put(&body.Metadata.Labels, change)
		case pb.Field_FIELD_ANNOTATION:
			put(&body.Metadata.Annotations, change)
		case pb.Field_FIELD_RESOURCE:
			put(&body.Status.Capacity, change)
			put(&body.Status.Allocatable, change)
		case pb.Field_FIELD_CONDITION:
			body.Status.Conditions = append(body.Status.Conditions, conditionPatchFor(change))
		case pb.Field_FIELD_TAINT:
			taints = withTaintChange(taints, change)
			body.Spec.Taints = taints
		default:
			return nil, fmt.Errorf("a patch cannot change %s", change.GetField())
		}
	}
	return json.Marshal(body)
}

// conditionPatch is one entry of a Node's conditions in a strategic merge patch, which leaves the other entries alone.
type conditionPatch struct {
	Type       string      `json:"type"`
	Directive  string      `json:"$patch,omitempty"`
	Status     string      `json:"status,omitempty"`
	Reason     string      `json:"reason,omitempty"`
	Message    string      `json:"message,omitempty"`
	Heartbeat  metav1.Time `json:"lastHeartbeatTime,omitzero"`
	Transition metav1.Time `json:"lastTransitionTime,omitzero"`
}

// conditionPatchFor sets the time of transition, from which repairers count, since a change is always to another status.
func conditionPatchFor(change *pb.Change) conditionPatch {
	if change.To == nil {
		return conditionPatch{Type: change.GetKey(), Directive: "delete"}
	}
	now := metav1.Now()
	return conditionPatch{
		Type: change.GetKey(), Status: change.GetTo(), Reason: ownership.ConditionReason(corev1.ConditionStatus(change.GetTo())),
		Message: change.GetReason(), Heartbeat: now, Transition: now,
	}
}

func put(values *map[string]*string, change *pb.Change) {
	if *values == nil {
		*values = map[string]*string{}
	}
	(*values)[change.GetKey()] = change.To
}

// withTaintChange returns a changed copy of the taints. The copy is never nil, because a nil list
// would be left out of the patch, and the last taint could then not be removed.
func withTaintChange(taints []corev1.Taint, change *pb.Change) []corev1.Taint {
	key, effect := ownership.SplitTaintID(change.GetKey())
	wanted := corev1.Taint{Key: key, Effect: corev1.TaintEffect(effect), Value: change.GetTo()}
	taints = slices.DeleteFunc(append([]corev1.Taint{}, taints...), func(taint corev1.Taint) bool { return taint.MatchTaint(&wanted) })
	if change.To == nil {
		return taints
	}
	if wanted.Effect == corev1.TaintEffectNoExecute {
		wanted.TimeAdded = new(metav1.Now())
	}
	return append(taints, wanted)
}
