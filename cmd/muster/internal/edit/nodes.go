package edit

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"github.com/nodemuster/nodemuster/internal/ownership"
)

// patchesInFlight is how many nodes are written at once: enough for a large fleet, without overloading the API server.
const patchesInFlight = 16

var conflictBackoff = wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.2, Jitter: 1, Steps: 30}

// eachNode lists the Nodes that match a label selector, a page at a time.
func (c *cluster) eachNode(ctx context.Context, selector string, visit func(*corev1.Node)) error {
	list := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.client.Nodes().List(ctx, options)
	})
	return list.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(object runtime.Object) error {
		visit(object.(*corev1.Node))
		return nil
	})
}

// updateNode calls update with a Node, and again with a fresh copy after each conflict, so update must make its patches
// conditional on the version that it is given. listed is the Node from a listing, or nil if it has yet to be read. A
// listed Node that has since been deleted needs no update, and is not an error.
func (c *cluster) updateNode(ctx context.Context, name string, listed *corev1.Node, update func(*corev1.Node) error) error {
	live := listed
	err := retry.RetryOnConflict(conflictBackoff, func() (err error) {
		defer func() { live = nil }()
		if live == nil {
			if live, err = c.client.Nodes().Get(ctx, name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		return update(live)
	})
	if listed != nil && apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// recordOf parses a Node's record. A Node that has none gives the empty record, and only a damaged one gives an error.
func recordOf(node *corev1.Node) (ownership.Record, error) {
	text, found := node.Annotations[ownership.RecordAnnotation]
	if !found {
		return ownership.Record{}, nil
	}
	return ownership.ParseRecord(text)
}
