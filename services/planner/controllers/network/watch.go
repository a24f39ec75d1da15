package network

import (
	"cmp"
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/decide/network"
	"github.com/nodemuster/nodemuster/internal/kube"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

// listings has the state of each collection that a decision reads.
type listings struct {
	networks, attachments, namespaces cache.State
	// attachmentsPaused is set while the watch on attachments is stopped, during which their state may be out of date.
	attachmentsPaused bool
}

func (l listings) answered() bool {
	return l.networks.Answered() && l.attachments.Answered() && l.namespaces.Answered()
}

func (l listings) unusable() *network.Verdict {
	if l.attachments.Phase == cache.Missing {
		return &network.Verdict{Reason: network.MultusMissing, Message: "waiting for Multus's CRD, " + kube.Attachments.GroupResource().String()}
	}
	if err := cmp.Or(l.networks.Err, l.attachments.Err, l.namespaces.Err); err != nil {
		return &network.Verdict{Reason: network.ReadFailed, Message: err.Error()}
	}
	return nil
}

func (c *Controller) watchNetworks(ctx context.Context) {
	cache.Watch(ctx, c.Cluster.Resource(v1alpha1.KindDeviceNetwork.Resource()), cache.Handler[*network.Network]{
		Prune: func(object runtime.Object) *network.Network {
			decoded, err := v1alpha1.Decode[v1alpha1.DeviceNetwork](object)
			decoded.Labels, decoded.Annotations = nil, nil
			return network.New(decoded, err)
		},
		Set:    func(key string, n *network.Network) { c.setNetwork(parseKey(key), n) },
		Delete: func(key string) { c.setNetwork(parseKey(key), nil) },
		Listed: func(state cache.State) { c.listed(&c.listings.networks, state) },
	})
}

func (c *Controller) watchNamespaces(ctx context.Context) {
	cache.Watch(ctx, c.Cluster.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")), cache.Handler[bool]{
		Prune: func(object runtime.Object) bool {
			return object.(*unstructured.Unstructured).GetDeletionTimestamp() != nil
		},
		Set:    func(name string, terminating bool) { c.setNamespace(name, true, terminating) },
		Delete: func(name string) { c.setNamespace(name, false, false) },
		Listed: func(state cache.State) { c.listed(&c.listings.namespaces, state) },
	})
}

// watchAttachments watches attachments. It always tries once, to find those whose network was deleted while no planner
// ran. If they cannot be read, as when Multus is not installed, it keeps trying only while a network exists.
func (c *Controller) watchAttachments(ctx context.Context) {
	for {
		watching, pause := context.WithCancel(ctx)
		cache.Watch(watching, c.Cluster.Resource(kube.Attachments), cache.Handler[*pb.Attachment]{
			Prune:  pruneAttachment,
			Set:    func(key string, attachment *pb.Attachment) { c.setAttachment(parseKey(key), attachment) },
			Delete: func(key string) { c.setAttachment(parseKey(key), nil) },
			Listed: func(state cache.State) {
				c.listed(&c.listings.attachments, state)
				if state.Unavailable() && c.pauseIfIdle() {
					pause()
				}
			},
		})
		pause()
		select {
		case <-c.networkAdded:
		case <-ctx.Done():
			return
		}
	}
}

func (c *Controller) pauseIfIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.state.Networks) > 0 {
		return false
	}
	c.listings.attachmentsPaused = true
	// The next watch starts with no keys, so it could not report the deletion of anything that is kept here.
	clear(c.state.Attachments)
	clear(c.recorded)
	return true
}

func (c *Controller) listAttachments(ctx context.Context) (map[network.Key]*pb.Attachment, error) {
	attachments := map[network.Key]*pb.Attachment{}
	_, err := cache.Each(ctx, c.Cluster.Resource(kube.Attachments), func(object runtime.Object) {
		fields := object.(*unstructured.Unstructured)
		attachments[network.Key{Namespace: fields.GetNamespace(), Name: fields.GetName()}] = pruneAttachment(fields)
	})
	return attachments, err
}

func pruneAttachment(object runtime.Object) *pb.Attachment {
	return kube.AttachmentToProto(object.(*unstructured.Unstructured))
}

// listed records the result of listing a collection. It ignores temporary errors, because an outage does not change
// which attachments should exist.
func (c *Controller) listed(collection *cache.State, state cache.State) {
	if state.Err != nil && !(cache.State{}).After(state.Err).Unavailable() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	repeated, resumed := state.Unavailable() && state.Phase == collection.Phase, collection == &c.listings.attachments && c.listings.attachmentsPaused
	if repeated && !resumed {
		return
	}
	if state.Phase == cache.Forbidden && !repeated {
		slog.Warn("DeviceNetworks will not be enforced", "error", state.Err)
	}
	*collection, c.listings.attachmentsPaused = state, c.listings.attachmentsPaused && !resumed
	c.state.Unusable = c.listings.unusable()
	c.enqueueAll()
}

func parseKey(key string) network.Key {
	name, _ := toolscache.ParseObjectName(key) // Keys come from the cache, and from Key.String.
	return name.AsNamespacedName()
}
