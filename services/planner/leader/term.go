package leader

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

var errLost = errors.New("the Lease is lost")

// Term is one period for which this replica holds the Lease.
type Term struct {
	leases   leaseClient
	identity string
	held     context.Context
	end      context.CancelFunc
	// until is what Until returns. It is nil before the Lease has been won.
	until atomic.Pointer[time.Time]
	// inherited has the annotations of our own and of other installs' Leases when the term began.
	inherited []map[string]string
	// created is set if the term began by creating the Lease.
	created atomic.Bool

	// requests allows one request on the Lease at a time, and guards latest, which is the Lease as last seen. An
	// annotation and a renewal would otherwise conflict, and frequent annotations could make the leader lose its Lease.
	requests *semaphore.Weighted
	latest   *coordinationv1.Lease
}

type leaseClient interface {
	Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error)
	Create(context.Context, *coordinationv1.Lease, metav1.CreateOptions) (*coordinationv1.Lease, error)
	Update(context.Context, *coordinationv1.Lease, metav1.UpdateOptions) (*coordinationv1.Lease, error)
}

func newTerm(ctx context.Context, leases leaseClient, identity string) *Term {
	t := &Term{leases: leases, identity: identity, requests: semaphore.NewWeighted(1), latest: &coordinationv1.Lease{}}
	t.held, t.end = context.WithCancel(context.WithoutCancel(ctx))
	return t
}

// Context ends when the Lease is lost.
func (t *Term) Context() context.Context { return t.held }

// Until is the time before which no other replica can take the Lease. Nothing may be sent after it.
func (t *Term) Until() time.Time { return *t.until.Load() }

// Inherited returns the values that earlier leaders, of any install, left under an annotation of their Lease.
func (t *Term) Inherited(annotation string) (values []string) {
	for _, annotations := range t.inherited {
		if value, found := annotations[annotation]; found {
			values = append(values, value)
		}
	}
	return values
}

// IsNew reports whether this term began by creating the Lease, and found no other install's.
func (t *Term) IsNew() bool { return t.created.Load() && len(t.inherited) == 1 }

// Annotate sets an annotation of the Lease, or removes it for an empty value.
func (t *Term) Annotate(ctx context.Context, annotation, value string) error {
	return t.request(ctx, func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		if t.held.Err() != nil {
			return nil, errLost
		}
		if metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotation, value); value == "" {
			delete(lease.Annotations, annotation)
		}
		return t.leases.Update(ctx, lease, metav1.UpdateOptions{})
	})
}

// request calls send with a copy of the latest Lease, and keeps the one that comes back.
func (t *Term) request(ctx context.Context, send func(*coordinationv1.Lease) (*coordinationv1.Lease, error)) error {
	if err := t.requests.Acquire(ctx, 1); err != nil {
		return err
	}
	defer t.requests.Release(1)
	lease, err := send(t.latest.DeepCopy())
	if err != nil {
		return err
	}
	// The term ends as soon as another holder is seen. client-go's elector would notice only some seconds later.
	if t.latest = lease; t.until.Load() != nil && !t.isOurs(lease) {
		t.end()
	}
	return nil
}

func (t *Term) isOurs(lease *coordinationv1.Lease) bool {
	return ptr.Deref(lease.Spec.HolderIdentity, "") == t.identity
}
