package edit

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// patchesInFlight is how many nodes are written at once: enough for a large fleet, without overloading the API server.
const patchesInFlight = 16

var conflictBackoff = wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.2, Jitter: 1, Steps: 30}

// eachNode lists the Nodes that match a label selector, a page at a time.
func (c *cluster) eachNode(ctx context.Context, selector string, visit func(*corev1.Node)) error {
	return kube.EachItem(ctx, c.client.Nodes().List, nodeListing(selector), func(node *corev1.Node) error {
		visit(node)
		return nil
	})
}

// eachNodesMetadata is eachNode for a caller that reads only metadata, which is a small part of a Node.
func (c *cluster) eachNodesMetadata(ctx context.Context, selector string, visit func(*corev1.Node)) error {
	nodes := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("nodes"))
	return kube.EachItem(ctx, nodes.List, nodeListing(selector), func(node *metav1.PartialObjectMetadata) error {
		visit(&corev1.Node{ObjectMeta: node.ObjectMeta})
		return nil
	})
}

// nodeListing reads well ahead, so that the listing does not expire while the first nodes are being patched.
func nodeListing(selector string) kube.Listing {
	return kube.Listing{LabelSelector: selector, PageSize: 500, PagesAhead: 10}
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
