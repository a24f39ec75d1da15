package eni

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// view is what is known about an instance: EC2's two accounts of it, and our own changes that they may not show yet.
type view struct {
	// at is a time before the describes were sent.
	at       time.Time
	instance *instance
	// nics are the ENIs that any cluster created for the instance, sorted by slot.
	nics []nic
}

// observe describes the instance, and the ENIs that are tagged for it.
func (r *region) observe(ctx context.Context, o owner) (view, error) {
	v := view{at: time.Now()}
	var (
		tagged    []nic
		taggedErr error
		both      sync.WaitGroup
	)
	both.Go(func() { tagged, taggedErr = r.interfaces.get(ctx, o.instance) })
	described, err := r.instances.get(ctx, o.instance)
	both.Wait()
	if err != nil {
		return v, err
	}
	if taggedErr != nil {
		return v, taggedErr
	}
	if described == nil {
		return v, failf(InstanceGone, "EC2 does not list %s in this account and region", o.instance)
	}
	v.instance = described
	for _, n := range tagged {
		// Either answer may be the older one. Taking the ENI for attached is the mistake that adds nothing.
		if i := slices.IndexFunc(described.nics, func(other nic) bool { return other.id == n.id }); i >= 0 && !n.attached() {
			n.attachment = described.nics[i].attachment
		}
		v.nics = append(v.nics, n)
	}
	slices.SortFunc(v.nics, bySlot)
	return v, nil
}

// changes holds what one call of Ensure has done, by the ENI's ID.
type changes struct {
	mu      sync.Mutex
	written map[string]nic
	deleted []string
}

func (c *changes) wrote(n nic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.written[n.id] = n
}

func (c *changes) removed(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deleted = append(c.deleted, id)
}

// over returns the view with the changes laid over it. An ENI only moves forward, from created to attached to deleted
// on termination, so whichever account is further along is the newer.
func (c *changes) over(v view) view {
	c.mu.Lock()
	defer c.mu.Unlock()
	byID := maps.Clone(c.written)
	for _, n := range v.nics {
		ours := byID[n.id].attachment
		switch {
		case ours.id != "" && !n.attached():
			n.attachment, n.undescribed = ours, true
		case ours.id == n.attachment.id && ours.deleteOnTermination:
			n.attachment.deleteOnTermination = true
		}
		byID[n.id] = n
	}
	for _, id := range c.deleted {
		delete(byID, id)
	}
	v.nics = slices.SortedFunc(maps.Values(byID), bySlot)
	return v
}

// taken returns the positions that hold an ENI, whoever owns it.
func (v view) taken() map[position]bool {
	taken := map[position]bool{}
	for _, n := range slices.Concat(v.instance.nics, v.nics) {
		if n.attached() && n.attachment.instance == v.instance.id {
			taken[n.attachment.position] = true
		}
	}
	return taken
}
