package eni

import (
	"context"
	"sync"
	"time"
)

// stepKey names a step from one round to the next: by its slot's number, or by the ENI that it deletes.
type stepKey struct {
	number int
	spare  string
}

// carryOut takes the plan's steps at the same time, and notes what is left to do.
func (j *job) carryOut(ctx context.Context, p plan) {
	type step struct {
		key stepKey
		err error
	}
	var (
		steps   []*step
		running sync.WaitGroup
	)
	start := func(key stepKey, do func() error) {
		s := &step{key, j.failed[key]}
		steps = append(steps, s)
		if s.err == nil {
			running.Go(func() { s.err = do() })
		}
	}
	for _, n := range p.protect {
		start(stepKey{number: n.number}, func() error { return j.protect(ctx, n) })
	}
	for _, v := range p.fill {
		start(stepKey{number: v.number}, func() error { return j.fill(ctx, v) })
	}
	for _, n := range p.remove {
		start(stepKey{spare: n.id}, func() error {
			// A spare that EC2 does not find is gone already, or else is left to Sweep.
			if err := j.remove(ctx, n); !hasCode(err, codeNoInterface) {
				return err
			}
			j.changes.removed(n.id)
			return nil
		})
	}
	running.Wait()

	j.outstanding = []error{p.obstacle}
	for _, s := range steps {
		if s.err != nil && !mayPass(s.err) {
			j.failed[s.key] = s.err
		}
		j.outstanding = append(j.outstanding, s.err)
	}
}

// fill takes one slot as far towards an attached ENI as it can go now.
func (j *job) fill(ctx context.Context, v vacancy) (err error) {
	n := v.candidate
	if n.id != "" && !n.isOn(j.network) {
		// The policy was edited after this ENI was created. If another process attaches it first, the delete fails.
		if err := j.remove(ctx, n); err != nil {
			return err
		}
		j.client.tokens.note(v.slot, n.generation, time.Time{})
		return notYet(0, "replacing %s, which had another subnet or other security groups", n.id)
	}
	if n.id == "" {
		if n, err = j.create(ctx, v.slot); err != nil {
			return err
		}
	}
	// Every earlier generation was created before this one, so one that still exists has shown up by then.
	if settled := n.created.Add(j.client.settle); n.generation > 0 && v.seenAt.Before(settled) {
		return notYet(min(time.Until(settled), j.client.settle), "making sure that the ENI which %s replaces is gone", n.id)
	}
	if n.undescribed && j.lagging() {
		return notYet(0, "EC2 does not show %s yet", n.id)
	}
	j.client.attaching.Set(placement{n.instance, n.subnetID}, j.owner, j.client.settle)
	if n.attachment, err = j.attach(ctx, n, v.position); err != nil {
		return err
	}
	n.undescribed = true
	j.changes.wrote(n)
	return j.protect(ctx, n)
}

func (j *job) protect(ctx context.Context, n nic) error {
	if n.undescribed && j.lagging() {
		return notYet(0, "EC2 does not show the attachment of %s yet", n.id)
	}
	if err := j.deleteOnTermination(ctx, n); err != nil {
		return err
	}
	n.attachment.deleteOnTermination = true
	j.changes.wrote(n)
	return nil
}

func (j *job) remove(ctx context.Context, n nic) error {
	err := j.delete(ctx, n)
	if err == nil {
		j.changes.removed(n.id)
	}
	return err
}
