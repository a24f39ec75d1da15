package sriov

import (
	"cmp"
	"slices"
	"strings"
)

// These are the least and the most that Ethernet allows.
const minMTU, maxMTU = 68, 65535

// refuse returns what is known to stand in the way of a Want, or nil.
func refuse(state State, want Want, d difference) *Problem {
	pf := state.PF
	switch {
	case want.NumVFs < 0:
		return problemf(Invalid, "%d is not a count of virtual functions", want.NumVFs)
	case want.MTU != 0 && (want.MTU < minMTU || want.MTU > maxMTU):
		return problemf(Invalid, "the MTU %d is not between %d and %d", want.MTU, minMTU, maxMTU)
	case want.Driver != "" && !driverPattern.MatchString(want.Driver):
		return problemf(Invalid, "%.80q is not the name of a driver", want.Driver)
	case want.NumVFs > 0 && state.TotalVFs == 0:
		return problemf(NotSupported, "the device has no SR-IOV, or its firmware has turned that off")
	case want.NumVFs > state.TotalVFs:
		return problemf(TooManyVFs, "%d virtual functions are wanted, and the device allows %d", want.NumVFs, state.TotalVFs)
	case d.count && pf.Driver == "":
		return problemf(DriverNotLoaded, "the physical function has no driver")
	case d.count && needsOverride(pf.Driver):
		return problemf(NotSupported, "the physical function is bound to %s", pf.Driver)
	case want.NumVFs == 0:
		return nil
	}
	if d.count || slices.ContainsFunc(d.functions, want.needsDriver) {
		if problem := refuseDriver(state, want.Driver); problem != nil {
			return problem
		}
	}
	return refuseMTU(state, want)
}

func refuseDriver(state State, driver string) *Problem {
	switch {
	case driver != "" && !slices.Contains(state.Drivers, driver):
		return problemf(DriverNotLoaded, "the driver %s is not loaded", driver)
	case isVFIO(driver) && !state.IOMMU:
		return problemf(IOMMUOff, "%s needs an IOMMU, which is off or absent", driver)
	}
	return nil
}

func refuseMTU(state State, want Want) *Problem {
	if want.MTU == 0 {
		return nil
	}
	if len(state.PF.Interfaces) == 0 && !state.PF.usedAs(UseMoved) {
		return problemf(MTUNotSupported, "the physical function has no interface on which to set an MTU")
	}
	for _, i := range state.PF.Interfaces {
		if i.MTU < want.MTU && want.MTU > cmp.Or(i.MaxMTU, maxMTU) {
			return problemf(MTUNotSupported, "the MTU %d is wanted, and %s allows at most %d", want.MTU, i.Name, i.MaxMTU)
		}
	}
	// The limits of virtual functions are known only once there are some. New ones would have the same.
	for _, f := range state.VFs {
		for _, i := range f.Interfaces {
			most := cmp.Or(i.MaxMTU, maxMTU)
			if want.setsFunctionMTU() && !want.needsDriver(f) && (want.MTU < i.MinMTU || want.MTU > most) {
				return problemf(MTUNotSupported, "the MTU %d is wanted, and the virtual functions allow %d to %d", want.MTU, i.MinMTU, most)
			}
		}
	}
	return nil
}

// isVFIO also accepts vendors' variants, such as mlx5_vfio_pci.
func isVFIO(driver string) bool {
	return strings.Contains(driver, "vfio")
}
