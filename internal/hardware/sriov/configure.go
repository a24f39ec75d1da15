package sriov

import (
	"context"
	"path"
	"slices"
	"strconv"
)

// configureVFs sets each virtual function's driver, and then its MTU. It reads a function again just before it writes
// to it, and passes over one that has come into use.
func (c *change) configureVFs(ctx context.Context, d difference) error {
	state := c.result.State
	if len(d.functions) == 0 && !state.isUnfinished(c.Want) {
		return nil
	}
	// A disruptive change is not recorded, because finishing it must need permission too.
	if c.result.Plan.Verdict == Harmless {
		if err := c.begin(); err != nil {
			return err
		}
	} else if !state.isUnfinished(c.Want) {
		if err := c.record.clear(); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(d.functions, c.Want.needsDriver) && !needsOverride(c.Want.Driver) {
		if err := c.allowProbing(ctx); err != nil {
			return err
		}
	}
	for _, f := range d.functions {
		if c.Want.needsDriver(f) {
			if err := c.setDriver(ctx, f.Address); err != nil {
				return err
			}
		}
	}
	if !c.Want.setsFunctionMTU() {
		return nil
	}
	// All are bound before any is waited for, so that their drivers start side by side.
	for _, f := range state.VFs {
		if err := c.setMTU(ctx, f.Address); err != nil {
			return err
		}
	}
	return nil
}

// allowProbing restores the kernel's default, without which no driver binds to a function that has no driver_override.
func (c *change) allowProbing(ctx context.Context) error {
	name := devicePath(c.Address, "sriov_drivers_autoprobe")
	if value, _ := (files{c.host.root}).text(name); value != "0" {
		return nil
	}
	return c.write(ctx, name, "1")
}

// setDriver unbinds a function before it sets driver_override. So wherever it is interrupted, no function that works
// has an override which would change its driver at some later probe.
func (c *change) setDriver(ctx context.Context, address string) error {
	f, known, err := c.awaitFunction(ctx, address, c.host.options.SettleTimeout, func(f Function) bool { return !f.usedAs(UseUnknown) })
	switch {
	case err != nil:
		return err
	case !known:
		return problemf(InUse, "%s %s", address, f.Use.Phrase)
	case f.Use != nil || !c.Want.needsDriver(f):
		return nil
	}
	if f.Driver != "" {
		// A kernel has finished when the write returns. Whatever watches a copy may act only on the bind that follows.
		unbound := func(now Function) bool { return now.Driver != f.Driver }
		if _, err := c.writeToBus(ctx, path.Join(driversFolder, f.Driver, "unbind"), address, c.host.options.SettleTimeout/5, unbound); err != nil {
			return err
		}
	}
	err = c.bind(ctx, address, c.Want)
	if hasReason(err, WriteFailed) && c.Want.Driver != "" {
		// The driver has refused the function, which is better left with the kernel's own than with none.
		_ = c.bind(ctx, address, Want{})
	}
	return err
}

func (c *change) bind(ctx context.Context, address string, want Want) error {
	// An override makes a driver take any device. A network driver gets none, so the kernel checks that it knows this one.
	override, file := "", probeFile
	if needsOverride(want.Driver) {
		override = want.Driver
	}
	if want.Driver != "" {
		file = path.Join(driversFolder, want.Driver, "bind")
	}
	if err := c.write(ctx, devicePath(address, "driver_override"), override); err != nil {
		return err
	}
	bound, err := c.writeToBus(ctx, file, address, c.host.options.SettleTimeout, func(f Function) bool { return !want.needsDriver(f) })
	if err == nil && !bound {
		return problemf(NotApplied, "%s was not bound to %s within %s", address, want.driverName(), c.host.options.SettleTimeout)
	}
	return err
}

func (c *change) setMTU(ctx context.Context, address string) error {
	hasStarted := func(f Function) bool { return !f.usedAs(UseUnknown) && (f.Use != nil || len(f.Interfaces) > 0) }
	// udev may rename a new interface between the reading and the write, so a failed write is tried once more.
	for attempt := 1; ; attempt++ {
		f, started, err := c.awaitFunction(ctx, address, c.host.options.SettleTimeout, hasStarted)
		switch {
		case err != nil:
			return err
		case !started && f.Use != nil:
			return problemf(InUse, "%s %s", address, f.Use.Phrase)
		case !started:
			return problemf(NotApplied, "%s has no interface on which to set an MTU", address)
		case f.Use != nil:
			return nil
		}
		for _, i := range f.Interfaces {
			if i.MTU != c.Want.MTU && err == nil {
				err = c.write(ctx, devicePath(address, "net", i.Name, "mtu"), strconv.Itoa(c.Want.MTU))
			}
		}
		if attempt == 2 || !hasReason(err, WriteFailed) {
			return err
		}
	}
}
