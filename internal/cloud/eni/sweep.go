package eni

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// DefaultGrace is the default of SweepRequest.Grace.
const DefaultGrace = 5 * time.Minute

// sweepConcurrency leaves most of each pacer's line to Ensure.
const sweepConcurrency = 8

// SweepRequest asks for a cluster's ENIs in one region to be tidied.
type SweepRequest struct {
	Cluster string
	// Region defaults to that of the aws.Config.
	Region string
	// Grace is the age below which an unattached ENI is left for Ensure to attach.
	Grace time.Duration
	// Keep reports whether Ensure is still being retried for a policy and an instance. Their unattached ENIs are then
	// kept at any age, and Ensure deletes those that it does not need. Without Keep, an Ensure that cannot attach
	// for longer than Grace has its ENIs deleted and creates new ones, which is safe but wasteful.
	Keep func(policy, instanceID string) bool
}

// SweepResult lists ENIs by their IDs, sorted.
type SweepResult struct {
	// Deleted were unattached, and Repaired would have outlived their instances.
	Deleted, Repaired []string
	// Kept counts the unattached ENIs that Grace or Keep spared.
	Kept int
}

// Sweep deletes the cluster's unattached ENIs, and has its attached ones deleted with their instances. It covers
// policies and instances that no longer exist. An ENI that it fails on does not stop it; the error is then an *Error.
func (c *Client) Sweep(ctx context.Context, request SweepRequest) (SweepResult, error) {
	var result SweepResult
	if !matches(namePattern, request.Cluster) {
		return result, failf(Invalid, "%.100q is not a valid cluster ID", request.Cluster)
	}
	r, err := c.region(request.Region)
	if err != nil {
		return result, err
	}
	var (
		mu      sync.Mutex
		errs    []error
		workers errgroup.Group
	)
	workers.SetLimit(sweepConcurrency)
	tidy := func(n nic, write func(context.Context, nic) error, done *[]string) {
		workers.Go(func() error {
			err := write(ctx, n)
			mu.Lock()
			defer mu.Unlock()
			// NotYetConsistent means that the ENI was attached, detached or deleted after it was listed.
			if err == nil {
				*done = append(*done, n.id)
			} else if !hasReason(err, NotYetConsistent) {
				errs = append(errs, err)
			}
			return nil
		})
	}
	// The unattached ENIs are listed on their own, and first, because a large cluster's others may outlast the deadline.
	ours := filter("tag:"+TagCluster, request.Cluster)
	err = r.eachInterface(ctx, append(filter("status", "available"), ours...), func(n nic) {
		switch {
		case n.cluster != request.Cluster || n.attached():
		case time.Since(n.created) < cmp.Or(request.Grace, DefaultGrace), request.Keep != nil && request.Keep(n.policy, n.instance):
			result.Kept++
		default:
			tidy(n, r.delete, &result.Deleted)
		}
	})
	if err == nil {
		// A failure here leaks nothing. An ENI that outlives its instance is then unattached, and a later sweep deletes it.
		_ = r.eachInterface(ctx, ours, func(n nic) {
			if n.cluster == request.Cluster && n.attachedToOwner() && !n.attachment.detaching && !n.attachment.deleteOnTermination {
				tidy(n, r.deleteOnTermination, &result.Repaired)
			}
		})
	}
	_ = workers.Wait()
	slices.Sort(result.Deleted)
	slices.Sort(result.Repaired)
	return result, mostUseful(append(errs, err))
}
