package trust

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/nodemuster/nodemuster/internal/wake"
)

// repairDelay is the wait before a deleted Secret or ConfigMap is created again. It gives an uninstall time to remove
// the service's rights, so that the service cannot put back what the uninstall deleted.
const repairDelay = 3 * time.Second

// changes signals shortly after the Secret or the ConfigMap is seen, changed or deleted, until ctx ends.
// A running replica can then repair them, or follow the authority that another replica has made.
func (i Issuer) changes(ctx context.Context) <-chan struct{} {
	changed := wake.NewSignal()
	signal := func() { time.AfterFunc(repairDelay, changed.Notify) }
	selector := fields.OneTermEqualSelector(metav1.ObjectNameField, AuthorityName(i.Service)).String()
	for _, resource := range []string{"secrets", "configmaps"} {
		objects := i.Client.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(i.Namespace)
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ObjectType: &unstructured.Unstructured{},
			ListerWatcher: &cache.ListWatch{
				ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
					options.FieldSelector = selector
					return objects.List(ctx, options)
				},
				WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
					options.FieldSelector = selector
					return objects.Watch(ctx, options)
				},
			},
			Handler: cache.ResourceEventHandlerFuncs{
				AddFunc: func(any) { signal() }, UpdateFunc: func(_, _ any) { signal() }, DeleteFunc: func(any) { signal() },
			},
		})
		go informer.RunWithContext(ctx)
	}
	return changed
}
