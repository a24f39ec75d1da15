package edit

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/node"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

var conflictBackoff = wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.2, Jitter: 1, Steps: 30}

type releaser struct {
	*cluster

	allowed      ownership.AllowedDomains
	keep, dryRun bool
}

// release clears one node, which it reads if it is given none. Every patch names the version that
// it was made from, and a conflict starts over from a fresh read.
func (r *releaser) release(ctx context.Context, listed *corev1.Node, outcome *released) error {
	current := listed
	err := retry.RetryOnConflict(conflictBackoff, func() (err error) {
		defer func() { current = nil }()
		if current == nil {
			if current, err = r.client.Nodes().Get(ctx, outcome.Name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		going, staying, err := r.sort(node.NewNode(kube.PruneNode(current), nil))
		if err != nil {
			return err
		}
		outcome.Removed, outcome.Left = merge(outcome.Removed, going), merge(nil, staying)
		if r.dryRun || len(going) == 0 {
			return nil
		}
		return r.remove(ctx, current, going)
	})
	if listed != nil && apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func merge(texts []string, keys []ownership.Key) []string {
	for _, key := range keys {
		texts = append(texts, key.String())
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// sort divides what we have on a node into what goes and what stays.
func (r *releaser) sort(current *node.Node) (going, staying []ownership.Key, err error) {
	if current.RecordErr != nil && !r.keep {
		return nil, nil, fmt.Errorf("its record cannot be read, so what is ours is not known (--keep-labels removes the record alone): %w", current.RecordErr)
	}
	for name := range current.GetAnnotations() {
		if ownership.IsBookkeeping(name) {
			going = append(going, ownership.Key{Field: pb.Field_FIELD_ANNOTATION, Name: name})
		}
	}
	for _, entry := range current.Record.Rules {
		for _, key := range entry.Keys {
			switch _, present := key.ValueOn(current.Node); {
			case !present:
			case r.keep || !entry.StillOurs(key, current.Node):
				staying = append(staying, key)
			// A kubelet can write its own node's record, so a record alone never removes a reserved key.
			// Nor may the record go without the key, or a run with the right domains would find nothing.
			case node.CheckKey(key, r.allowed) != nil:
				return nil, nil, fmt.Errorf("its record names the reserved %s; pass the install's --allowed-domains, or --keep-labels to remove the record alone", key)
			default:
				going = append(going, key)
			}
		}
	}
	return going, staying, nil
}

// remove takes one patch, or two where resources and taints both go, as no patch holds both.
// The record goes in the last, so that a release that is cut short can be run again.
func (r *releaser) remove(ctx context.Context, current *corev1.Node, keys []ownership.Key) error {
	var p kube.NodePatch
	p.Metadata.ResourceVersion = current.ResourceVersion
	removals := func(field pb.Field) (removed map[string]*string) {
		for _, key := range keys {
			if key.Field == field {
				if removed == nil {
					removed = map[string]*string{}
				}
				removed[key.Name] = nil
			}
		}
		return removed
	}
	p.Metadata.Labels, p.Metadata.Annotations = removals(pb.Field_FIELD_LABEL), removals(pb.Field_FIELD_ANNOTATION)
	resources, taints := removals(pb.Field_FIELD_RESOURCE), removals(pb.Field_FIELD_TAINT)
	if resources != nil {
		status := p
		status.Status.Capacity, status.Status.Allocatable = resources, resources
		if taints != nil {
			delete(status.Metadata.Annotations, ownership.RecordAnnotation)
		}
		patched, err := r.patch(ctx, current.Name, &status, "status")
		if err != nil || taints == nil {
			return err
		}
		p.Metadata.ResourceVersion, p.Metadata.Annotations[ownership.RecordAnnotation] = patched.ResourceVersion, nil
	}
	if taints != nil {
		p.Spec.Taints = slices.DeleteFunc(append([]corev1.Taint{}, current.Spec.Taints...), func(taint corev1.Taint) bool {
			_, ours := taints[ownership.TaintID(taint.Key, string(taint.Effect))]
			return ours
		})
	}
	_, err := r.patch(ctx, current.Name, &p)
	return err
}
