package edit

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var recordKey = ownership.Key{Field: pb.Field_FIELD_ANNOTATION, Name: ownership.RecordAnnotation}

// releaser is `muster release` with its flags.
type releaser struct {
	*cluster

	allowed            ownership.AllowedDomains
	keepLabels, dryRun bool
}

// release clears one node. listed is the Node from a listing, or nil if the user named it.
func (r *releaser) release(ctx context.Context, listed *corev1.Node, outcome *nodeResult) error {
	return r.updateNode(ctx, outcome.Name, listed, func(live *corev1.Node) error {
		going, staying, err := r.partition(node.NewNode(kube.PruneNode(live), nil))
		if err != nil {
			return err
		}
		outcome.Removed, outcome.Left = addKeys(outcome.Removed, going), addKeys(nil, staying)
		if r.dryRun || len(going) == 0 {
			return nil
		}
		return r.remove(ctx, live, going)
	})
}

// addKeys adds the keys to a sorted list of their names, without repeats.
func addKeys(texts []string, keys []ownership.Key) []string {
	for _, key := range keys {
		texts = append(texts, key.String())
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// partition divides nodemuster's keys on a node into those to remove and those to leave.
func (r *releaser) partition(n *node.Node) (going, staying []ownership.Key, err error) {
	if n.RecordErr != nil && !r.keepLabels {
		return nil, nil, fmt.Errorf("its record cannot be read, so what is ours is not known (--keep-labels removes the record alone): %w", n.RecordErr)
	}
	for name := range n.GetAnnotations() {
		if ownership.IsBookkeeping(name) {
			going = append(going, ownership.Key{Field: pb.Field_FIELD_ANNOTATION, Name: name})
		}
	}
	for _, entry := range n.Record.Rules {
		for i, key := range entry.Keys {
			switch _, present := key.ValueOn(n.Node); {
			case !present:
			case r.keepLabels || entry.IsAdopted(i) || !entry.StillOurs(key, n.Node):
				staying = append(staying, key)
			// A kubelet can write its own node's record, so the record is not enough reason to remove a reserved
			// key. The record must stay too, or a later run with the right --allowed-domains would not find the key.
			case node.CheckKey(key, r.allowed) != nil:
				return nil, nil, fmt.Errorf("its record names the reserved %s; pass the install's --allowed-domains, or --keep-labels to remove the record alone", key)
			default:
				going = append(going, key)
			}
		}
	}
	// A condition goes even with --keep-labels, because a repairer would act on one that is left at False.
	for _, condition := range n.GetConditions() {
		if n.Record.OwnsCondition(condition) && ownership.CheckCondition(condition.GetType()) == nil {
			going = append(going, ownership.Key{Field: pb.Field_FIELD_CONDITION, Name: condition.GetType()})
		}
	}
	return going, staying, nil
}

// remove takes the keys off a node. That is one patch, or two if there are taints as well as resources or conditions.
// The record goes in the last patch, so that a release that is interrupted can be run again.
func (r *releaser) remove(ctx context.Context, live *corev1.Node, keys []ownership.Key) (err error) {
	var first, last []*pb.Change
	for _, key := range keys {
		change := &pb.Change{Field: key.Field, Key: key.Name}
		if key.Field == pb.Field_FIELD_TAINT || key == recordKey {
			last = append(last, change)
		} else {
			first = append(first, change)
		}
	}
	patches := [][]*pb.Change{slices.Concat(first, last)}
	if !kube.FitOnePatch(patches[0]) {
		patches = [][]*pb.Change{first, last}
	}
	for _, changes := range patches {
		patch := kube.NodePatch{Name: live.Name, ResourceVersion: live.ResourceVersion, Taints: live.Spec.Taints, Changes: changes, FieldManager: fieldManager}
		if live, err = r.client.PatchNode(ctx, patch); err != nil {
			return err
		}
	}
	return nil
}
