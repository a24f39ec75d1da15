package sriov

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// adapter has functions with the given drivers. Every interface has an MTU of 1500.
func adapter(drivers ...string) State {
	state := State{
		PF:       Function{Address: "pf", Driver: "ice", Interfaces: []Interface{{Name: "eth0", MTU: 1500, MinMTU: 68, MaxMTU: 9702}}},
		TotalVFs: 8, NumVFs: len(drivers), IOMMU: true, Drivers: []string{"iavf", "ice", "vfio-pci"},
	}
	for i, driver := range drivers {
		f := Function{Address: fmt.Sprint("vf", i), Driver: driver}
		if driver == "iavf" {
			f.Interfaces = []Interface{{Name: "eth1", MTU: 1500, MinMTU: 576, MaxMTU: 9216}}
		}
		state.VFs = append(state.VFs, f)
	}
	return state
}

func (s State) with(change func(*State)) State {
	change(&s)
	return s
}

func TestCompare(t *testing.T) {
	vfio := Want{NumVFs: 2, Driver: "vfio-pci"}
	addressed := func(s *State) { s.PF.Use = &Use{UseAddress, "has an address"} }
	inPod := func(s *State) { s.VFs[0].Use, s.VFs[0].Interfaces = &Use{UseMoved, "is in a pod"}, nil }
	unfinished := func(s *State) { s.Unfinished = &vfio }
	for name, c := range map[string]struct {
		state   State
		want    Want
		verdict Verdict
		waiting string
	}{
		"as wanted":                             {adapter("iavf"), Want{NumVFs: 1, MTU: 1500}, UpToDate, ""},
		"the adapter's MTU is not lowered":      {adapter("vfio-pci", "vfio-pci"), Want{2, 1400, "vfio-pci"}, UpToDate, ""},
		"nor raised for no functions":           {adapter(), Want{0, 9000, "absent"}, UpToDate, ""},
		"an MTU in a pod is taken to be right":  {adapter("iavf").with(inPod), Want{NumVFs: 1, MTU: 1400}, UpToDate, ""},
		"none are wanted, and none can be had":  {State{}, Want{}, UpToDate, ""},
		"up from zero":                          {adapter(), Want{8, 9000, "vfio-pci"}, Harmless, ""},
		"up from zero with an address":          {adapter().with(addressed), Want{NumVFs: 1}, Disruptive, ""},
		"another count":                         {adapter("iavf"), Want{NumVFs: 2}, Disruptive, ""},
		"down to zero":                          {adapter("iavf").with(inPod), Want{}, Disruptive, "vf0 is in a pod"},
		"another MTU waits for every function":  {adapter("iavf", "iavf").with(inPod), Want{NumVFs: 2, MTU: 1400}, Disruptive, "vf0 is in a pod"},
		"only the adapter's MTU":                {adapter("vfio-pci", "vfio-pci"), Want{2, 9000, "vfio-pci"}, Disruptive, ""},
		"another driver":                        {adapter("iavf", "vfio-pci"), vfio, Disruptive, ""},
		"back to the kernel's driver":           {adapter("vfio-pci"), Want{NumVFs: 1}, Disruptive, ""},
		"a function with no driver":             {adapter("iavf", "").with(inPod), Want{NumVFs: 2}, Harmless, ""},
		"our unfinished work":                   {adapter("iavf", "iavf").with(inPod).with(unfinished).with(addressed), vfio, Harmless, ""},
		"of which the rest is in use":           {adapter("iavf", "vfio-pci").with(inPod).with(unfinished), vfio, Disruptive, "vf0 is in a pod"},
		"of which only the record is left":      {adapter("vfio-pci", "vfio-pci").with(unfinished), vfio, Harmless, ""},
		"unfinished work for some other policy": {adapter("iavf", "iavf").with(unfinished), Want{NumVFs: 2, MTU: 1400}, Disruptive, ""},
		"the adapter is in a pod": {
			adapter().with(func(s *State) { s.PF.Use, s.PF.Interfaces = &Use{UseMoved, "is in a pod"}, nil }),
			Want{NumVFs: 1, MTU: 9000}, Disruptive, "pf is in a pod",
		},
		"many are in use": {adapter("", "", "", "", "").with(func(s *State) {
			for i := range s.VFs {
				s.VFs[i].Use = &Use{UseUnknown, "may be"}
			}
		}), Want{}, Disruptive, "vf0 may be; vf1 may be; vf2 may be; and 2 more"},
	} {
		plan := Compare(c.state, c.want)
		assert.Equal(t, c.verdict, plan.Verdict, name)
		assert.Equal(t, c.waiting, plan.Waiting(), name)
		assert.Equal(t, c.verdict == UpToDate, len(plan.Changes) == 0, name)
	}
}

func TestCompareRefuses(t *testing.T) {
	for _, c := range []struct {
		state   State
		want    Want
		problem Problem
	}{
		{adapter(), Want{NumVFs: -1}, Problem{Invalid, "-1 is not a count of virtual functions"}},
		{adapter(), Want{NumVFs: 1, MTU: 67}, Problem{Invalid, "the MTU 67 is not between 68 and 65535"}},
		{adapter(), Want{NumVFs: 1, Driver: "../ice"}, Problem{Invalid, `"../ice" is not the name of a driver`}},
		{State{}, Want{NumVFs: 1}, Problem{NotSupported, "the device has no SR-IOV, or its firmware has turned that off"}},
		{adapter("iavf"), Want{NumVFs: 9}, Problem{TooManyVFs, "9 virtual functions are wanted, and the device allows 8"}},
		{adapter().with(func(s *State) { s.PF.Driver = "" }), Want{NumVFs: 1}, Problem{DriverNotLoaded, "the physical function has no driver"}},
		{adapter().with(func(s *State) { s.PF.Driver = "vfio-pci" }), Want{NumVFs: 1}, Problem{NotSupported, "the physical function is bound to vfio-pci"}},
		{adapter("iavf"), Want{NumVFs: 1, Driver: "igb_uio"}, Problem{DriverNotLoaded, "the driver igb_uio is not loaded"}},
		{adapter().with(func(s *State) { s.IOMMU = false }), Want{NumVFs: 1, Driver: "vfio-pci"}, Problem{IOMMUOff, "vfio-pci needs an IOMMU, which is off or absent"}},
		{adapter(), Want{NumVFs: 1, MTU: 9703}, Problem{MTUNotSupported, "the MTU 9703 is wanted, and eth0 allows at most 9702"}},
		{adapter("iavf"), Want{NumVFs: 2, MTU: 9500}, Problem{MTUNotSupported, "the MTU 9500 is wanted, and the virtual functions allow 576 to 9216"}},
		{adapter("iavf"), Want{NumVFs: 1, MTU: 500}, Problem{MTUNotSupported, "the MTU 500 is wanted, and the virtual functions allow 576 to 9216"}},
		{adapter().with(func(s *State) { s.PF.Interfaces = nil }), Want{NumVFs: 1, MTU: 1500}, Problem{MTUNotSupported, "the physical function has no interface on which to set an MTU"}},
	} {
		assert.Equal(t, Plan{Verdict: Impossible, Problem: &c.problem}, Compare(c.state, c.want))
	}
}
