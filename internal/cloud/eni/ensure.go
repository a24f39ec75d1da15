package eni

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const (
	// ensureTimeout bounds a call whose context has no earlier deadline.
	ensureTimeout = 30 * time.Second
	// firstPoll and lastPoll bound the wait between two looks at an instance.
	firstPoll = 250 * time.Millisecond
	lastPoll  = time.Second
)

// Ensure attaches ENIs to the instance until the policy has Count there, has them deleted with the instance, and deletes
// the policy's unattached ENIs for that instance. A nil error means that all of that is done. Otherwise the error is an
// *Error, whatever could be done has been done, and another call carries on from there.
//
// It returns before the context's deadline if waiting longer would be of no use.
func (c *Client) Ensure(ctx context.Context, request Request) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, ensureTimeout)
	defer cancel()
	j, err := c.newJob(request)
	if err != nil {
		return Result{}, err
	}
	for poll := firstPoll; ; poll = min(2*poll, lastPoll) {
		p, err := j.look(ctx)
		if err != nil {
			return j.finish(ctx, append(j.outstanding, err))
		}
		j.carryOut(ctx, p)
		wait, waiting := shortestWait(j.outstanding)
		if !waiting || !sleep(ctx, max(wait, poll)) {
			return j.finish(ctx, j.outstanding)
		}
	}
}

// Inspect is Ensure for a dry run: it only describes. Its error says what is sure to stop Ensure, such as InstanceLimit
// or WrongZone. It cannot foresee a full subnet, or a missing right to write.
func (c *Client) Inspect(ctx context.Context, request Request) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, ensureTimeout)
	defer cancel()
	j, err := c.newJob(request)
	if err != nil {
		return Result{}, err
	}
	p, err := j.look(ctx)
	return j.finish(ctx, []error{err, p.obstacle})
}

// job is one call of Ensure or Inspect.
type job struct {
	*region
	client  *Client
	request Request
	owner   owner

	// These are set by look.
	view    view
	limits  limits
	network network
	// blocked is why no ENI can be created or attached, whatever room there is.
	blocked error

	changes changes
	// failed holds the steps that are not worth repeating in this call, and outstanding all that the last round left.
	failed      map[stepKey]error
	outstanding []error
}

func (c *Client) newJob(request Request) (*job, error) {
	if err := request.validate(); err != nil {
		return nil, err
	}
	r, err := c.region(request.Instance.Region)
	if err != nil {
		return nil, err
	}
	return &job{
		region: r, client: c, request: request,
		owner:   owner{request.Cluster, request.Policy, request.Instance.ID},
		changes: changes{written: map[string]nic{}},
		failed:  map[stepKey]error{},
	}, nil
}

// look describes the instance and plans for it.
func (j *job) look(ctx context.Context) (plan, error) {
	v, err := j.observe(ctx, j.owner)
	if err != nil {
		return plan{}, err
	}
	j.view, j.blocked = v, nil
	if attached, _ := j.changes.over(v).inventory(j.owner); len(attached) < j.request.Count && !v.terminated() {
		j.blocked = j.prepare(ctx)
	}
	return j.plan(), nil
}

func (j *job) plan() plan {
	p := planFor(j.changes.over(j.view), j.owner, j.request.Count, j.limits)
	if j.blocked != nil {
		return plan{protect: p.protect, obstacle: j.blocked}
	}
	return p
}

// prepare finds out what only new ENIs need.
func (j *job) prepare(ctx context.Context) (err error) {
	described := j.view.instance
	primary := slices.IndexFunc(described.nics, func(n nic) bool { return n.attachment.position == position{} })
	if primary < 0 {
		return notYet(0, "EC2 does not show the primary ENI of %s", described.id)
	}
	j.network = described.nics[primary].network
	j.network.subnetID = cmp.Or(j.request.SubnetID, j.network.subnetID)
	if groups := j.request.SecurityGroupIDs; len(groups) > 0 {
		j.network.groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	}
	subnet, err := j.subnets.get(ctx, j.network.subnetID)
	if err != nil {
		return err
	}
	if subnet.zone != described.zone {
		return failf(WrongZone, "%s is in %s, and %s is in %s", j.network.subnetID, subnet.zone, described.id, described.zone)
	}
	if err := j.view.conflict(j.owner, j.network.subnetID); err != nil {
		return err
	}
	if last, found := j.client.attaching.Get(placement{described.id, j.network.subnetID}); found && last != j.owner {
		// EC2 may not show that policy's ENIs yet, so the check above can have missed them.
		return notYet(lastPoll, "another policy has just been attaching ENIs in %s to %s", j.network.subnetID, described.id)
	}
	j.limits, err = j.types.get(ctx, described.instanceType)
	return err
}
