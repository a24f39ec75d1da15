package edit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/cmd/muster/internal/output"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// absentRule is what the Nodes' records say of a rule that does not exist.
type absentRule struct {
	// nodes are those whose record names the rule, and keys counts them by the keys that it owns there.
	nodes []*corev1.Node
	keys  map[ownership.Key]int
	// damaged names the nodes whose record cannot be read.
	damaged []string
}

// approveAbsent approves the removals of a rule that does not exist. There is no object to annotate, so the approval
// goes into the record of each node that carries the rule's keys.
func (a *approver) approveAbsent(ctx context.Context) error {
	if a.kind == v1alpha1.KindCleanupPolicy {
		return fmt.Errorf("there is no %s", a.id())
	}
	rule, err := a.findAbsentRule(ctx)
	if err != nil {
		return err
	}
	if len(rule.nodes) == 0 {
		return fmt.Errorf("there is no %s, and no node's record names it", a.id())
	}
	served, err := a.kindIsServed(ctx)
	if err != nil {
		return err
	}
	if err := a.confirm(ctx, func(screen *output.Screen) { a.drawAbsentRule(screen, rule, served) }); err != nil {
		return err
	}
	if _, err := a.getPolicy(ctx); err == nil {
		return fmt.Errorf("%s has been created since it was shown as absent, so nothing was written", a.id())
	} else if !apierrors.IsNotFound(err) {
		return err
	}

	approved, failure := a.markAllDeleted(ctx, rule.nodes)
	outcome := "The planner will remove its keys."
	if !served {
		outcome = "Its keys stay until the CRD is back."
	}
	if failure != nil && approved == 0 {
		return failure
	}
	return errors.Join(a.sayf("Approved %s for %s. %s", a.id(), output.Count(approved, "node"), outcome), failure)
}

func (a *approver) findAbsentRule(ctx context.Context) (*absentRule, error) {
	rule := &absentRule{keys: map[ownership.Key]int{}}
	return rule, a.eachNodesMetadata(ctx, "", func(node *corev1.Node) {
		record, err := recordOf(node)
		if err != nil {
			rule.damaged = append(rule.damaged, node.Name)
		}
		if entry, named := record.Rules[a.id()]; named {
			// The labels and managed fields are not kept, because on a large fleet they take much memory.
			rule.nodes = append(rule.nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{
				Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, Annotations: node.Annotations,
			}})
			for _, key := range entry.Keys {
				rule.keys[key]++
			}
		}
	})
}

// kindIsServed reports whether the kind's CRD is installed. It asks discovery, which needs no right to read CRDs.
func (a *approver) kindIsServed(ctx context.Context) (bool, error) {
	resources, err := a.client.ServedResources(ctx, v1alpha1.GroupVersion)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return slices.ContainsFunc(resources, func(r metav1.APIResource) bool { return r.Name == a.kind.Info().Plural }), err
}

func (a *approver) drawAbsentRule(screen *output.Screen, rule *absentRule, served bool) {
	var names []string
	for _, node := range rule.nodes {
		names = append(names, node.Name)
	}
	screen.Linef(output.Heading, "%s does not exist, and is still recorded on %s: %s.", a.id(), output.Count(len(names), "node"), output.Some(names))
	for _, key := range slices.SortedFunc(maps.Keys(rule.keys), ownership.Key.Compare) {
		screen.Linef(output.Bad, "  %s: - %s", output.Count(rule.keys[key], "node"), key)
	}
	if len(rule.damaged) > 0 {
		screen.Linef(output.Warning, "Skipping %s whose record is damaged: %s.", output.Count(len(rule.damaged), "node"), output.Some(rule.damaged))
	}
	if !served {
		screen.Linef(output.Warning, "The CRD %s is missing, so these keys stay frozen, even once approved, until it is applied again.", a.kind.Resource().GroupResource())
	}
}

// markAllDeleted returns how many of the nodes now carry the approval. A node that fails does not stop the rest.
func (a *approver) markAllDeleted(ctx context.Context, nodes []*corev1.Node) (int, error) {
	var (
		workers  errgroup.Group
		approved atomic.Int32
	)
	workers.SetLimit(patchesInFlight)
	failures := make([]error, len(nodes))
	for i, shown := range nodes {
		workers.Go(func() error {
			err := a.updateNode(ctx, shown.Name, shown, func(live *corev1.Node) error {
				record, _ := recordOf(live) // A record that is damaged by now names no rule, and is skipped.
				entry, named := record.Rules[a.id()]
				if !named || live.UID != shown.UID {
					return nil
				}
				if !entry.Deleted {
					if err := a.markDeleted(ctx, live); err != nil {
						return err
					}
				}
				approved.Add(1)
				return nil
			})
			if err != nil {
				failures[i] = fmt.Errorf("%s: %w", shown.Name, err)
			}
			return nil
		})
	}
	_ = workers.Wait() // Each node has its own error.
	return int(approved.Load()), errors.Join(failures...)
}

// markDeleted sets Deleted in the rule's entry of a node's record. It edits the JSON and not an ownership.Record, so that
// any field that a newer planner has added is kept.
func (a *approver) markDeleted(ctx context.Context, live *corev1.Node) error {
	edit, err := json.Marshal(map[string]map[string]ownership.Entry{"rules": {a.id(): {Deleted: true}}})
	if err != nil {
		return err
	}
	record, err := jsonpatch.MergePatch([]byte(live.Annotations[ownership.RecordAnnotation]), edit)
	if err != nil {
		return err
	}
	_, err = a.client.PatchNode(ctx, kube.NodePatch{
		Name: live.Name, ResourceVersion: live.ResourceVersion, FieldManager: fieldManager,
		Changes: []*pb.Change{{Field: recordKey.Field, Key: recordKey.Name, To: new(string(record))}},
	})
	return err
}
