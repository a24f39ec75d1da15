package network

import (
	"cmp"
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/kube"
	decide "github.com/nodemuster/nodemuster/services/planner/decide/network"
	"github.com/nodemuster/nodemuster/services/planner/mirror"
	"github.com/nodemuster/nodemuster/services/policy"
)

// listing is how the last attempt to list a collection ended, passing faults aside.
type listing struct {
	settled bool
	err     error
	// resting is set while nothing tries again, so that err may no longer be true.
	resting bool
}

type listings struct{ networks, attachments, namespaces listing }

func (l listings) settled() bool {
	return l.networks.settled && l.attachments.settled && l.namespaces.settled
}

func (l listings) unusable() *decide.Verdict {
	if apierrors.IsNotFound(l.attachments.err) {
		return &decide.Verdict{Reason: decide.MultusMissing, Message: "waiting for Multus's CRD, " + kube.Attachments.GroupResource().String()}
	}
	if err := cmp.Or(l.networks.err, l.attachments.err, l.namespaces.err); err != nil {
		return &decide.Verdict{Reason: decide.ReadFailed, Message: err.Error()}
	}
	return nil
}

func (c *Controller) watchNetworks(ctx context.Context) {
	mirror.Run(ctx, c.objects.Resource(policy.KindDeviceNetwork.Resource()), mirror.Handler[*decide.Network]{
		Prune: func(object runtime.Object) *decide.Network {
			decoded, err := mirror.Decode[policy.DeviceNetwork](object)
			decoded.Labels, decoded.Annotations = nil, nil
			return decide.New(decoded, err)
		},
		Set:    func(key string, n *decide.Network) { c.setNetwork(parseKey(key), n) },
		Delete: func(key string) { c.setNetwork(parseKey(key), nil) },
		Synced: func(err error) { c.listed(&c.listings.networks, err) },
	})
}

func (c *Controller) watchNamespaces(ctx context.Context) {
	mirror.Run(ctx, c.objects.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")), mirror.Handler[bool]{
		Prune: func(object runtime.Object) bool {
			return object.(*unstructured.Unstructured).GetDeletionTimestamp() != nil
		},
		Set:    func(name string, terminating bool) { c.setNamespace(name, true, terminating) },
		Delete: func(name string) { c.setNamespace(name, false, false) },
		Synced: func(err error) { c.listed(&c.listings.namespaces, err) },
	})
}

// watchAttachments always looks once, for orphans. It then polls for a missing Multus only while some network waits for it.
func (c *Controller) watchAttachments(ctx context.Context) {
	for {
		watching, rest := context.WithCancel(ctx)
		mirror.Run(watching, c.objects.Resource(kube.Attachments), mirror.Handler[*pb.Attachment]{
			Prune:  pruneAttachment,
			Set:    func(key string, attachment *pb.Attachment) { c.setAttachment(parseKey(key), attachment) },
			Delete: func(key string) { c.setAttachment(parseKey(key), nil) },
			Synced: func(err error) {
				c.listed(&c.listings.attachments, err)
				if mirror.IsLasting(err) && c.restIfIdle() {
					rest()
				}
			},
		})
		rest()
		select {
		case <-c.networkAdded:
		case <-ctx.Done():
			return
		}
	}
}

func (c *Controller) restIfIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.cluster.Networks) > 0 {
		return false
	}
	c.listings.attachments.resting = true
	// The next mirror will not know what this one reported, so could not take it back.
	clear(c.cluster.Attachments)
	clear(c.recorded)
	return true
}

func (c *Controller) listAttachments(ctx context.Context) (map[decide.Key]*pb.Attachment, error) {
	attachments := map[decide.Key]*pb.Attachment{}
	_, err := mirror.Each(ctx, c.objects.Resource(kube.Attachments), func(object runtime.Object) {
		fields := object.(*unstructured.Unstructured)
		attachments[decide.Key{Namespace: fields.GetNamespace(), Name: fields.GetName()}] = pruneAttachment(fields)
	})
	return attachments, err
}

func pruneAttachment(object runtime.Object) *pb.Attachment {
	return kube.AttachmentToProto(object.(*unstructured.Unstructured))
}

func (c *Controller) listed(collection *listing, err error) {
	if err != nil && !mirror.IsLasting(err) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	repeated := err != nil && apierrors.ReasonForError(err) == apierrors.ReasonForError(collection.err)
	if repeated && !collection.resting {
		return
	}
	if apierrors.IsForbidden(err) && !repeated {
		slog.Warn("DeviceNetworks will not be enforced", "error", err)
	}
	*collection = listing{settled: true, err: err}
	c.cluster.Unusable = c.listings.unusable()
	c.reviewAll()
}

func parseKey(key string) decide.Key {
	name, _ := cache.ParseObjectName(key) // Keys come from the mirror, and from Key.String.
	return name.AsNamespacedName()
}
