package ec2fake

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// The methods in this file set up and inspect the account directly, as someone other than the code under test would.
// They are not throttled, and they panic on an ID that the test never created.

// Instance is an EC2 instance.
type Instance struct{ ID, Type, Zone, State string }

// ProviderID is what a Node on the instance has in its spec.
func (i Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }

// Interface is an ENI. Its Tags and Groups must not be changed.
type Interface struct {
	ID, SubnetID, MAC, Description string
	Address                        netip.Addr
	Groups                         []string
	Tags                           map[string]string
	// Attachment is zero while the ENI is not attached.
	Attachment Attachment
}

// Attachment says where an ENI is attached.
type Attachment struct {
	ID, InstanceID           string
	NetworkCard, DeviceIndex int
	DeleteOnTermination      bool
}

// AddInstanceType adds a type, given the most ENIs that each of its network cards takes.
func (f *Fake) AddInstanceType(name string, cards ...int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.types[name] = cards
}

// AddSubnet returns the ID of a new subnet. AWS keeps five of its addresses.
func (f *Fake) AddSubnet(zone, cidr string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := f.newID("subnet")
	f.subnets[id] = newSubnet(zone, netip.MustParsePrefix(cidr))
	return id
}

// AddSecurityGroup returns the ID of a new group.
func (f *Fake) AddSecurityGroup() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	id := f.newID("sg")
	f.groups[id] = true
	return id
}

// AddInstance adds an instance with its primary ENI. It has been running for so long that no describe misses it.
func (f *Fake) AddInstance(instanceType, subnetID string, groups ...string) Instance {
	f.mu.Lock()
	defer f.mu.Unlock()
	primary, err := f.create(Interface{SubnetID: subnetID, Groups: groups})
	if err != nil || f.types[instanceType] == nil {
		panic(fmt.Sprintf("ec2fake: cannot launch a %s: %v", instanceType, err))
	}
	instance := Instance{ID: f.newID("i"), Type: instanceType, Zone: f.subnets[subnetID].zone, State: "running"}
	f.instances[instance.ID] = &history[Instance]{}
	f.instances[instance.ID].setAlways(instance)
	primary.Attachment = Attachment{ID: f.newID("eni-attach"), InstanceID: instance.ID, DeleteOnTermination: true}
	f.interfaces[primary.ID].setAlways(primary)
	f.byInstance[instance.ID] = []string{primary.ID}
	delete(f.knownFrom, primary.ID)
	return instance
}

// SetState puts an instance in a state such as "stopping". The state "terminated" also deletes or detaches its ENIs.
func (f *Fake) SetState(instanceID, state string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	instance, _ := f.instances[instanceID].now()
	instance.State = state
	f.instances[instanceID].set(instance)
	if state != "terminated" {
		return
	}
	for _, n := range f.attachedTo(instanceID) {
		f.detach(n)
		if n.Attachment.DeleteOnTermination {
			_ = f.delete(n.ID) // It has just been detached.
		}
	}
}

// Create adds an ENI with the SubnetID, Groups, Description and Tags of the one given.
func (f *Fake) Create(n Interface) (Interface, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.create(n)
}

// Attach attaches an ENI, by EC2's rules.
func (f *Fake) Attach(id, instanceID string, networkCard, deviceIndex int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := f.attach(id, instanceID, networkCard, deviceIndex)
	return err
}

// Detach detaches an ENI, if it exists.
func (f *Fake) Detach(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n, exists := f.interfaces[id].now(); exists {
		f.detach(n)
	}
}

// Delete deletes an ENI, by EC2's rules.
func (f *Fake) Delete(id string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.delete(id)
}

// Interfaces returns the true state of every ENI, primary ones included, oldest first.
func (f *Fake) Interfaces() []Interface {
	f.mu.Lock()
	defer f.mu.Unlock()
	var all []Interface
	for _, id := range f.interfaceIDs {
		if n, exists := f.interfaces[id].now(); exists {
			all = append(all, n)
		}
	}
	return all
}

// AttachedTo returns the true state of an instance's ENIs, by network card and device index.
func (f *Fake) AttachedTo(instanceID string) []Interface {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(slices.Values(f.attachedTo(instanceID)), func(a, b Interface) int {
		return cmp.Or(a.Attachment.NetworkCard-b.Attachment.NetworkCard, a.Attachment.DeviceIndex-b.Attachment.DeviceIndex)
	})
}
