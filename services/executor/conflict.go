package executor

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// retryOnConflict runs write until it ends in anything but a 409. Before each
// further try it runs reread, which fetches the object and returns an error if
// the write should no longer be made.
//
// The pause comes before the read, so that the version read is as fresh as can be.
func retryOnConflict(ctx context.Context, write, reread func() error) error {
	backoff := wait.Backoff{Duration: 2 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 8}
	for {
		err := write()
		if !apierrors.IsConflict(err) || backoff.Steps == 0 {
			return err
		}
		select {
		case <-time.After(backoff.Step()):
		case <-ctx.Done():
			return err
		}
		if err := reread(); err != nil {
			return err
		}
	}
}
