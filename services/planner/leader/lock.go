package leader

import (
	"context"
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/nodemuster/nodemuster/internal/kube"
)

// lock is the resourcelock.Interface through which client-go's elector reaches a Term's Lease.
// Unlike client-go's own LeaseLock, it knows when the last renewal was sent, and so until when the Lease is surely ours.
type lock struct{ *Term }

func (l lock) Get(ctx context.Context) (record *resourcelock.LeaderElectionRecord, encoded []byte, err error) {
	err = l.request(ctx, func(*coordinationv1.Lease) (*coordinationv1.Lease, error) {
		lease, err := l.leases.Get(ctx, kube.LeaseName, metav1.GetOptions{})
		if err == nil {
			record = resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec)
			encoded, err = json.Marshal(record)
		}
		return lease, err
	})
	return record, encoded, err
}

func (l lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		lease.ObjectMeta = metav1.ObjectMeta{Name: kube.LeaseName, Annotations: lease.Annotations}
		created, err := l.leases.Create(ctx, lease, metav1.CreateOptions{})
		l.created.Store(err == nil)
		return created, err
	})
}

func (l lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		return l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	})
}

func (l lock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(*coordinationv1.Lease) (*coordinationv1.Lease, error)) error {
	releasing := record.HolderIdentity != l.identity
	if releasing {
		l.end()
	}
	return l.request(ctx, func(lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
		// An elector that ran out of time releases the Lease without looking at who has it now.
		if releasing && !l.isOurs(lease) {
			return lease, nil
		}
		began := time.Now()
		lease.Spec = resourcelock.LeaderElectionRecordToLeaseSpec(&record)
		stored, err := send(lease)
		switch until := l.until.Load(); {
		case err != nil || releasing:
		case until != nil && time.Now().After(*until):
			l.end() // The Lease ran out before this renewal, so another install may have begun to dispatch.
		default:
			if until == nil {
				l.inherited = []map[string]string{stored.Annotations}
			}
			l.until.Store(new(began.Add(leaseDuration)))
		}
		return stored, err
	})
}

func (l lock) Identity() string { return l.identity }
func (l lock) Describe() string { return kube.LeaseName }
func (lock) RecordEvent(string) {}
