package leader

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/services/planner/cache"
)

const (
	// standbyGrace is how long an install's own standby has to take over before another install may.
	standbyGrace = 5 * time.Second
	// annotationsTTL is how long the annotations of another install's Lease still matter after that Lease last changed.
	// It covers the rest of the Lease's duration, plus the time in which an unanswered patch can still be applied.
	annotationsTTL = time.Minute
)

// otherInstalls follows the planners' Leases in every namespace but our own, so that only one install dispatches.
//
// A leader takes its own Lease first, and then reads all the others from the API server. Of two leaders
// that start together, at least one therefore sees the other, and gives its Lease up. An install that
// is waiting holds no Lease, so it never disturbs the one that dispatches.
type otherInstalls struct {
	leases       cache.Collection[*coordinationv1.LeaseList]
	ownNamespace string

	mu sync.Mutex
	// seen is keyed by namespace. A deleted Lease stays in it, because its holder may still be running.
	seen map[string]otherLease
	// stepDown ends this replica's candidacy or term.
	stepDown func()
}

// otherLease is the last version that the watch showed of another install's Lease.
type otherLease struct {
	// version is empty once the Lease has been deleted.
	version     string
	held        bool
	annotations map[string]string
	// These times are on this replica's clock, since the holder's clock may differ from it.
	changed, activeUntil time.Time
}

// watch follows the Leases until ctx ends. It runs on a standby too, so that by the time of a failover an abandoned
// Lease is already known to have expired.
func (o *otherInstalls) watch(ctx context.Context) {
	cache.Watch(ctx, o.leases, cache.Handler[*coordinationv1.Lease]{
		Prune: func(object runtime.Object) *coordinationv1.Lease { return object.(*coordinationv1.Lease) },
		Set:   func(_ string, lease *coordinationv1.Lease) { o.set(lease) },
		Delete: func(key string) {
			namespace, _, _ := strings.Cut(key, "/")
			o.delete(namespace)
		},
	})
}

func (o *otherInstalls) set(lease *coordinationv1.Lease) {
	o.mu.Lock()
	defer o.mu.Unlock()
	earlier, known := o.seen[lease.Namespace]
	if lease.Namespace == o.ownNamespace || lease.ResourceVersion == earlier.version {
		return
	}
	next := otherLease{
		version: lease.ResourceVersion, held: ptr.Deref(lease.Spec.HolderIdentity, "") != "", changed: time.Now(),
		annotations: lease.Annotations,
	}
	if next.held {
		next.activeUntil = next.changed.Add(leaseDuration + standbyGrace)
		o.stepDown()
	} else if known {
		next.activeUntil = next.changed.Add(standbyGrace)
	}
	o.seen[lease.Namespace] = next
}

func (o *otherInstalls) delete(namespace string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	last, known := o.seen[namespace]
	if !known {
		return
	}
	last.version = ""
	if last.held {
		// A watch that was interrupted shows the deletion without the renewals that came before it.
		last.activeUntil = time.Now().Add(leaseDuration)
	}
	o.seen[namespace] = last
}

// onActivity sets the function to call whenever another install takes or renews its Lease.
func (o *otherInstalls) onActivity(stepDown func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stepDown = stepDown
}

// active returns, in order, the namespaces of the other installs that may be dispatching.
func (o *otherInstalls) active() (namespaces []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for namespace, lease := range o.seen {
		if time.Now().Before(lease.activeUntil) {
			namespaces = append(namespaces, namespace)
		}
	}
	slices.Sort(namespaces)
	return namespaces
}

// allIdle reports whether no other install can be dispatching. The watch may lag, so it is believed
// only if a live listing shows the same versions.
func (o *otherInstalls) allIdle(ctx context.Context) bool {
	if len(o.active()) > 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	watched, live := o.versions(), map[string]string{}
	_, err := cache.Each(ctx, o.leases, func(object runtime.Object) {
		if lease := object.(*coordinationv1.Lease); lease.Namespace != o.ownNamespace {
			live[lease.Namespace] = lease.ResourceVersion
		}
	})
	if err != nil && !errors.Is(err, context.Canceled) {
		slog.WarnContext(ctx, "cannot list the planners' Leases to rule out a second install, so this planner does not dispatch", "error", err)
	}
	return err == nil && maps.Equal(watched, live) && len(o.active()) == 0
}

func (o *otherInstalls) versions() map[string]string {
	o.mu.Lock()
	defer o.mu.Unlock()
	versions := map[string]string{}
	for namespace, lease := range o.seen {
		if lease.version != "" {
			versions[namespace] = lease.version
		}
	}
	return versions
}

// recentAnnotations returns the annotations of each install that has dispatched lately.
func (o *otherInstalls) recentAnnotations() (recent []map[string]string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, lease := range o.seen {
		if time.Since(lease.changed) < annotationsTTL {
			recent = append(recent, lease.annotations)
		}
	}
	return recent
}
