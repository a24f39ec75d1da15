package cleanup

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/decide/cleanup"
	"github.com/nodemuster/nodemuster/services/planner/cache"
)

var podKind = corev1.SchemeGroupVersion.WithKind("Pod")

// podIndex holds the pods that are finished or Terminating. Its zero value is empty.
type podIndex struct {
	byKey   map[string]*cleanup.Pod
	byOwner map[string]map[string]*cleanup.Pod
}

// set adds a pod, or removes the key if the pod is nil. It returns the UIDs of the owners that are affected.
func (i *podIndex) set(key string, pod *cleanup.Pod) (owners []string) {
	if before := i.byKey[key]; before != nil {
		delete(i.byKey, key)
		for _, owner := range before.Owners {
			if delete(i.byOwner[owner], key); len(i.byOwner[owner]) == 0 {
				delete(i.byOwner, owner)
			}
		}
		owners = append(owners, before.Owners...)
	}
	if pod == nil {
		return owners
	}
	if i.byKey == nil {
		i.byKey, i.byOwner = map[string]*cleanup.Pod{}, map[string]map[string]*cleanup.Pod{}
	}
	i.byKey[key] = pod
	for _, owner := range pod.Owners {
		if i.byOwner[owner] == nil {
			i.byOwner[owner] = map[string]*cleanup.Pod{}
		}
		i.byOwner[owner][key] = pod
	}
	return append(owners, pod.Owners...)
}

// podWatch is the one watch on pods, which all policies share.
type podWatch struct {
	podIndex

	stop  func()
	state cache.State
}

func (w *podWatch) running() bool { return w.stop != nil }

func (t *tracker) reapsPods() bool {
	return t.policy != nil && t.policy.Mode != v1alpha1.CleanupDisabled
}

// needsPods is set for a policy that cannot do what it says without pods. Any other reaps them only where that is granted.
func (t *tracker) needsPods() bool { return t.reapsPods() && len(t.policy.Spec.PodFinalizers) > 0 }

func (c *Controller) anyTracker(test func(*tracker) bool) bool {
	for _, t := range c.trackers {
		if test(t) {
			return true
		}
	}
	return false
}

// reviewPodWatch starts or stops the watch on pods. If pods are forbidden and no policy needs them, the watch stops
// instead of retrying for ever, and this function tries again whenever a policy changes or a node goes.
func (c *Controller) reviewPodWatch() {
	wanted := c.anyTracker((*tracker).reapsPods)
	switch {
	case wanted && !c.pods.running():
		w := &podWatch{state: c.pods.state}
		c.pods, w.stop = w, c.watch(func(ctx context.Context) { c.watchPods(ctx, w) })
	case !wanted && c.pods.running():
		c.pods.stop()
		c.pods = &podWatch{}
	}
}

func (c *Controller) watchPods(ctx context.Context, w *podWatch) {
	whileCurrent := func(change func()) {
		c.locked(func() {
			if c.pods == w {
				change()
			}
		})
	}
	cache.Watch(ctx, c.Cluster.Pods(corev1.NamespaceAll), cache.Handler[*cleanup.Pod]{
		Prune:     func(object runtime.Object) *cleanup.Pod { return cleanup.ObservePod(object.(*corev1.Pod)) },
		Set:       func(key string, pod *cleanup.Pod) { whileCurrent(func() { c.setPod(key, pod) }) },
		Delete:    func(key string) { whileCurrent(func() { c.setPod(key, nil) }) },
		Listed:    func(state cache.State) { whileCurrent(func() { c.podsListed(state) }) },
		MustWatch: true,
	})
}

func (c *Controller) podsListed(state cache.State) {
	changed := c.pods.state.Current() != state.Current()
	if c.pods.state = state; state.Phase == cache.Forbidden && !c.anyTracker((*tracker).needsPods) {
		for key := range c.pods.byKey {
			c.setPod(key, nil)
		}
		c.pods.stop()
		c.pods = &podWatch{state: state}
	}
	for name, t := range c.trackers {
		if c.statuses.Touch(name); changed && t.needsPods() {
			t.reviewAll()
		}
	}
}

func (c *Controller) setPod(key string, pod *cleanup.Pod) {
	for _, owner := range c.pods.set(key, pod) {
		for name, t := range c.trackers {
			if e := t.byUID[owner]; e != nil {
				t.scheduleKey(podTaskKey(owner, key), time.Now())
				if _, attention := t.attention[e]; attention {
					c.statuses.Touch(name)
				}
			}
		}
	}
}
