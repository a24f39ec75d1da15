package ownership

import (
	"slices"
)

// Pool is what a DevicePool has published on a Node.
type Pool struct {
	// Devices are the PCI addresses that the pool chose, in the order of its annotation.
	Devices Addresses `json:"devices,omitempty"`
	// Profiles are the distinct profiles of those devices. There are none if no device is a NIC, or if release 0.2.0 wrote the record.
	Profiles Profiles `json:"profiles,omitempty"`
	// ProfileOf has an index into Profiles for each device. It is left out when there is only one profile.
	ProfileOf []int `json:"profileOf,omitempty"`
	// AnnotationDigest is a Digest of the annotation as the pool wrote it. Entries are only reused from a text that has this digest.
	AnnotationDigest string `json:"list,omitempty"`
}

// Profile is what we must remember about a published device to detect later that a pod or a userspace driver has taken
// it. It leaves out names, addresses and link states, so that a change to those does not cause a write.
type Profile struct {
	// Model is the device's ids, as "vendor:device".
	Model string `json:"model"`
	// Interfaces is the highest number of interfaces that the host has seen on the device since it was published.
	Interfaces int `json:"interfaces,omitempty"`
	// KernelDriver is set for a NIC with no interface, such as an AWS EFA, that has had a kernel driver at some time
	// since it was published.
	KernelDriver bool `json:"kernelDriver,omitempty"`
}

// SetProfiles stores one profile for each of the devices.
func (p *Pool) SetProfiles(profiles []Profile) {
	p.Profiles, p.ProfileOf = nil, make([]int, len(profiles))
	for n, profile := range profiles {
		if p.ProfileOf[n] = slices.Index(p.Profiles, profile); p.ProfileOf[n] < 0 {
			p.ProfileOf[n], p.Profiles = len(p.Profiles), append(p.Profiles, profile)
		}
	}
	if len(p.Profiles) <= 1 {
		p.ProfileOf = nil
	}
}

// Profile returns the profile of Devices[n], or the zero Profile if none is stored.
func (p Pool) Profile(n int) Profile {
	switch len(p.Profiles) {
	case 0:
		return Profile{}
	case 1:
		return p.Profiles[0]
	default:
		return p.Profiles[p.ProfileOf[n]]
	}
}

// profilesFit reports whether Profile can be called for every device.
func (p Pool) profilesFit() bool {
	outOfRange := func(index int) bool { return index < 0 || index >= len(p.Profiles) }
	return len(p.Profiles) <= 1 || len(p.ProfileOf) == len(p.Devices) && !slices.ContainsFunc(p.ProfileOf, outOfRange)
}

func (p Pool) samePool(other Pool) bool {
	return slices.Equal(p.Devices, other.Devices) && slices.Equal(p.Profiles, other.Profiles) &&
		slices.Equal(p.ProfileOf, other.ProfileOf) && p.AnnotationDigest == other.AnnotationDigest
}
