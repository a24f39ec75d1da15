package eni

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// plan is what to do about an instance. Making one calls nothing.
type plan struct {
	// fill has an entry for each ENI to attach.
	fill []vacancy
	// protect lists the attached ENIs that would outlive the instance.
	protect []nic
	// remove lists the unattached ENIs that will not be needed.
	remove []nic
	// obstacle is why the count will not be reached even if all of that succeeds.
	obstacle error
}

// vacancy is a slot with no attached ENI.
type vacancy struct {
	slot
	position position
	// candidate is the earliest generation of the slot that is seen to exist. It has no ID if there is none.
	candidate nic
	// seenAt is when that was so.
	seenAt time.Time
}

// inventory sorts the owner's ENIs. Those that someone has attached to another instance are in neither list.
func (v view) inventory(o owner) (attached, unattached []nic) {
	for _, n := range v.nics {
		switch {
		case n.owner != o:
		case n.attachedToOwner():
			attached = append(attached, n)
		case !n.attached():
			unattached = append(unattached, n)
		}
	}
	return attached, unattached
}

func (v view) terminated() bool {
	return v.instance.state == types.InstanceStateNameShuttingDown || v.instance.state == types.InstanceStateNameTerminated
}

// unsettled returns an error if the view is no basis for attaching anything.
func (v view) unsettled(o owner) error {
	if state := v.instance.state; state != types.InstanceStateNameRunning && state != types.InstanceStateNameStopped {
		return notYet(5*time.Second, "%s is %.20s", o.instance, state)
	}
	description := o.description()
	for _, n := range v.instance.nics {
		// Such an ENI would be passed over as another's, and not be counted as ours.
		if n.description == description && !slices.ContainsFunc(v.nics, func(tagged nic) bool { return tagged.id == n.id && tagged.owner == o }) {
			return notYet(0, "%s is attached, but EC2 does not show its tags", n.id)
		}
	}
	return nil
}

// conflict returns an error if another policy has attached ENIs in a subnet, or another cluster has attached any. That
// nearly always means that the policy was renamed, or restored into another cluster, and a second set could never be detached.
func (v view) conflict(o owner, subnetID string) error {
	for _, n := range v.nics {
		switch {
		case n.owner == o || !n.attachedToOwner():
		case n.cluster != o.cluster:
			return failf(Conflict, "%s already has ENIs in %s from the cluster %.100q", o.instance, n.subnetID, n.cluster)
		case n.subnetID == subnetID:
			return failf(Conflict, "%s already has ENIs in %s from the policy %.253q", o.instance, subnetID, n.policy)
		}
	}
	return nil
}

// planFor plans for count ENIs. It uses the limits only if some are missing.
func planFor(v view, o owner, count int, limits limits) plan {
	attached, unattached := v.inventory(o)
	if v.terminated() {
		return plan{remove: unattached, obstacle: failf(InstanceGone, "%s is %s", o.instance, v.instance.state)}
	}
	var p plan
	for _, n := range attached {
		switch {
		case n.attachment.detaching:
			p.obstacle = notYet(time.Second, "%s is being detached", n.id)
		case !n.attachment.deleteOnTermination:
			p.protect = append(p.protect, n)
		}
	}
	missing := max(count-len(attached), 0)
	if err := v.unsettled(o); err != nil && missing > 0 {
		p.obstacle = err
		return p
	}
	free := limits.free(v.taken())
	if len(free) < missing {
		// Attaching those that fit would leave the CNI no room for good, and the count may be a typo.
		p.obstacle = failf(InstanceLimit, "%s (%s) has room for %d of the %d ENIs wanted, so none is added",
			o.instance, v.instance.instanceType, len(attached)+len(free), count)
		missing = 0
	}
	for number := 0; len(p.fill) < missing; number++ {
		inSlot := func(n nic) bool { return n.number == number }
		if slices.ContainsFunc(attached, inSlot) {
			continue
		}
		next := vacancy{slot: slot{o, number}, position: free[len(p.fill)], seenAt: v.at}
		if i := slices.IndexFunc(unattached, inSlot); i >= 0 {
			next.candidate = unattached[i]
			unattached = slices.Delete(unattached, i, i+1)
		}
		p.fill = append(p.fill, next)
	}
	p.remove = unattached
	return p
}
