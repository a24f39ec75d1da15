package ec2fake

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// Error is a refusal, with the code that EC2 gives.
type Error struct {
	Code, Message string
	status        int
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

func refuse(code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...), http.StatusBadRequest}
}

func noSuchInterface(id string) error {
	return refuse("InvalidNetworkInterfaceID.NotFound", "The networkInterface ID '%s' does not exist", id)
}

func (f *Fake) create(from Interface) (Interface, error) {
	subnet := f.subnets[from.SubnetID]
	if subnet == nil {
		return Interface{}, refuse("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", from.SubnetID)
	}
	for _, group := range from.Groups {
		if !f.groups[group] {
			return Interface{}, refuse("InvalidGroup.NotFound", "The security group '%s' does not exist", group)
		}
	}
	if len(from.Groups) > 5 {
		return Interface{}, refuse("SecurityGroupsPerInterfaceLimitExceeded", "An interface takes 5 security groups")
	}
	address, ok := subnet.allocate()
	if !ok {
		return Interface{}, refuse("InsufficientFreeAddressesInSubnet", "The specified subnet does not have enough free addresses to satisfy the request.")
	}
	n := Interface{
		ID: f.newID("eni"), SubnetID: from.SubnetID, Address: address, Description: from.Description,
		Groups: slices.Clone(from.Groups), Tags: maps.Clone(from.Tags),
	}
	n.MAC = fmt.Sprintf("02:00:00:%02x:%02x:%02x", byte(f.serial>>16), byte(f.serial>>8), byte(f.serial))
	f.interfaces[n.ID], f.interfaceIDs = &history[Interface]{}, append(f.interfaceIDs, n.ID)
	f.interfaces[n.ID].set(n)
	f.knownFrom[n.ID] = time.Now().Add(f.lag())
	return n, nil
}

func (f *Fake) attach(id, instanceID string, card, device int) (Attachment, error) {
	n, exists := f.interfaces[id].now()
	instance, launched := f.instances[instanceID].now()
	cards, attached := f.types[instance.Type], f.attachedTo(instanceID)
	onCard := slices.DeleteFunc(attached, func(other Interface) bool { return other.Attachment.NetworkCard != card })
	var err error
	switch {
	case !exists:
		err = noSuchInterface(id)
	case !launched:
		err = refuse("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", instanceID)
	case instance.State != "running" && instance.State != "stopped":
		err = refuse("IncorrectInstanceState", "The instance '%s' is not 'running' or 'stopped'.", instanceID)
	case n.Attachment.ID != "":
		err = refuse("InvalidNetworkInterface.InUse", "Interface: [%s] in use.", id)
	case f.subnets[n.SubnetID].zone != instance.Zone:
		err = refuse("InvalidParameterCombination", "The interface and the instance are not in the same availability zone")
	case card < 0 || card >= len(cards) || device < 0:
		err = refuse("InvalidParameterValue", "A %s has no device index %d on network card %d", instance.Type, device, card)
	case len(onCard) >= cards[card]:
		err = refuse("AttachmentLimitExceeded", "Interface count %d exceeds the limit for %s", len(onCard)+1, instance.Type)
	case slices.ContainsFunc(onCard, func(other Interface) bool { return other.Attachment.DeviceIndex == device }):
		err = refuse("InvalidParameterValue", "Instance '%s' already has an interface attached at device index '%d'.", instanceID, device)
	}
	if err != nil {
		return Attachment{}, err
	}
	n.Attachment = Attachment{ID: f.newID("eni-attach"), InstanceID: instanceID, NetworkCard: card, DeviceIndex: device}
	f.interfaces[id].set(n)
	f.knownFrom[n.Attachment.ID] = time.Now().Add(f.lag())
	if !slices.Contains(f.byInstance[instanceID], id) {
		f.byInstance[instanceID] = append(f.byInstance[instanceID], id)
	}
	return n.Attachment, nil
}

func (f *Fake) detach(n Interface) {
	n.Attachment = Attachment{}
	f.interfaces[n.ID].set(n)
}

func (f *Fake) delete(id string) error {
	n, exists := f.interfaces[id].now()
	if !exists {
		return noSuchInterface(id)
	}
	if n.Attachment.ID != "" {
		return refuse("InvalidParameterValue", "Network interface '%s' is currently in use.", id)
	}
	f.interfaces[id].remove()
	f.subnets[n.SubnetID].freed = append(f.subnets[n.SubnetID].freed, n.Address)
	return nil
}

func (f *Fake) attachedTo(instanceID string) (attached []Interface) {
	for _, id := range f.byInstance[instanceID] {
		if n, exists := f.interfaces[id].now(); exists && n.Attachment.InstanceID == instanceID {
			attached = append(attached, n)
		}
	}
	return attached
}
