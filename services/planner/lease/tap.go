package lease

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/nodemuster/nodemuster/services/planner/record"
)

// tap is the elector's client. It shows the Term each read and renewal, because
// the elector learns of a loss only some seconds late, and knows nothing of closings.
type tap struct {
	coordinationclient.LeaseInterface

	term     *Term
	identity string
}

func (t tap) Leases(string) coordinationclient.LeaseInterface { return t }

func (t tap) isOurs(lease *coordinationv1.Lease) bool {
	return ptr.Deref(lease.Spec.HolderIdentity, "") == t.identity
}

func (t tap) Get(ctx context.Context, name string, options metav1.GetOptions) (lease *coordinationv1.Lease, err error) {
	err = t.term.inTurn(ctx, func() error {
		if lease, err = t.LeaseInterface.Get(ctx, name, options); err != nil {
			return err
		}
		t.term.latest = lease.DeepCopy()
		if t.term.until.Load() == nil {
			t.term.note(record.ParseClosings(lease.Annotations[record.ClosingsAnnotation]))
		} else if !t.isOurs(lease) {
			t.term.end()
		}
		return nil
	})
	return lease, err
}

func (t tap) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return t.write(ctx, lease, func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		return t.LeaseInterface.Create(ctx, lease, options)
	})
}

func (t tap) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return t.write(ctx, lease, func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		// An elector that ran out of time releases the Lease without looking at who has it now.
		if !t.isOurs(lease) && !t.isOurs(t.term.latest) {
			return t.term.latest.DeepCopy(), nil
		}
		lease.ResourceVersion = t.term.latest.ResourceVersion // Prepare may have moved it on.
		return t.LeaseInterface.Update(ctx, lease, options)
	})
}

type sender func(*coordinationv1.Lease) (*coordinationv1.Lease, error)

func (t tap) write(ctx context.Context, lease *coordinationv1.Lease, send sender) (stored *coordinationv1.Lease, err error) {
	if !t.isOurs(lease) {
		t.term.end() // This is a release.
	}
	err = t.term.inTurn(ctx, func() error {
		began := time.Now()
		kept, _ := t.term.prune()
		if stored, err = send(listing(kept, lease)); err != nil {
			return err
		}
		t.term.latest = stored.DeepCopy()
		if until := t.term.until.Load(); until != nil && time.Now().After(*until) {
			// The Lease ran out before this renewal, so another install may have begun to dispatch.
			t.term.end()
		} else if t.isOurs(stored) {
			t.term.until.Store(new(began.Add(duration)))
		}
		return nil
	})
	return stored, err
}
