package sriov

import (
	"context"
	"strconv"
)

// These steps of a change write to the physical function. Each starts from a fresh reading that allows it.

func (c *change) raiseAdapterMTU(ctx context.Context, d difference) error {
	if !d.adapterMTU {
		return nil
	}
	for _, i := range c.result.State.PF.Interfaces {
		if i.MTU >= c.Want.MTU {
			continue
		}
		if err := c.write(ctx, devicePath(c.Address, "net", i.Name, "mtu"), strconv.Itoa(c.Want.MTU)); err != nil {
			return err
		}
	}
	raised, err := c.awaitState(ctx, func(s State) bool { return !differenceOf(s, c.Want).adapterMTU })
	if err == nil && !raised {
		return problemf(NotApplied, "the adapter accepted the MTU %d, but does not have it", c.Want.MTU)
	}
	return err
}

// removeVFs sets the count to zero, because the kernel refuses to go from one other count to another.
func (c *change) removeVFs(ctx context.Context, d difference) error {
	hasNone := func(s State) bool { return s.NumVFs == 0 && len(s.VFs) == 0 }
	if !d.count || hasNone(c.result.State) {
		return nil
	}
	if err := c.write(ctx, devicePath(c.Address, "sriov_numvfs"), "0"); err != nil {
		return err
	}
	removed, err := c.awaitState(ctx, hasNone)
	if err == nil && !removed {
		return problemf(NotApplied, "the kernel has kept %d of the virtual functions", len(c.result.State.VFs))
	}
	return err
}

// createVFs leaves sriov_drivers_autoprobe on even if the functions are meant for vfio-pci. Turning it off would save
// their first probe, but if this process were then killed, no later function would get a driver.
func (c *change) createVFs(ctx context.Context, d difference) error {
	count := c.Want.NumVFs
	if count == 0 {
		return nil
	}
	if d.count {
		if err := c.begin(); err != nil {
			return err
		}
		if err := c.write(ctx, devicePath(c.Address, "sriov_numvfs"), strconv.Itoa(count)); err != nil {
			return err
		}
	} else if len(c.result.State.VFs) == count {
		return nil
	}
	created, err := c.awaitState(ctx, func(s State) bool { return s.NumVFs == count && len(s.VFs) == count })
	if err == nil && !created {
		return problemf(FewerVFs, "%d of %d virtual functions appeared within %s", len(c.result.State.VFs), count, c.host.options.SettleTimeout)
	}
	return err
}
