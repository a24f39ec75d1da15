package eni

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// nic is an ENI as we last knew it.
type nic struct {
	identity
	network
	id, mac, description string
	address              netip.Addr
	// attachment has no ID while the ENI is not attached.
	attachment attachment
	// undescribed is set while the ENI, or its attachment, is known only from the reply to our own call.
	undescribed bool
}

func (n nic) attached() bool { return n.attachment.id != "" }

// attachedToOwner is false for an ENI that someone has moved to another instance.
func (n nic) attachedToOwner() bool { return n.attached() && n.attachment.instance == n.instance }

type attachment struct {
	position
	id, instance        string
	detaching           bool
	deleteOnTermination bool
}

// network is what an ENI is connected to. The groups are sorted.
type network struct {
	subnetID string
	groups   []string
}

func (n nic) isOn(other network) bool {
	return n.subnetID == other.subnetID && slices.Equal(n.groups, other.groups)
}

func networkOf(subnetID *string, groups []types.GroupIdentifier) network {
	n := network{subnetID: aws.ToString(subnetID)}
	for _, group := range groups {
		n.groups = append(n.groups, aws.ToString(group.GroupId))
	}
	slices.Sort(n.groups)
	return n
}

func nicOf(from *types.NetworkInterface) nic {
	n := nic{
		identity: identityOf(from.TagSet),
		network:  networkOf(from.SubnetId, from.Groups),
		id:       aws.ToString(from.NetworkInterfaceId),
		mac:      aws.ToString(from.MacAddress),
	}
	address := from.PrivateIpAddress
	if address == nil && len(from.Ipv6Addresses) > 0 {
		address = from.Ipv6Addresses[0].Ipv6Address
	}
	n.address, _ = netip.ParseAddr(aws.ToString(address))
	if a := from.Attachment; a != nil && a.Status != types.AttachmentStatusDetached {
		n.attachment = attachment{
			position:            position{int(aws.ToInt32(a.NetworkCardIndex)), int(aws.ToInt32(a.DeviceIndex))},
			id:                  aws.ToString(a.AttachmentId),
			instance:            aws.ToString(a.InstanceId),
			detaching:           a.Status == types.AttachmentStatusDetaching,
			deleteOnTermination: aws.ToBool(a.DeleteOnTermination),
		}
	}
	return n
}

// instance is an EC2 instance. Its ENIs have no tags here, and so no identity.
type instance struct {
	id, zone, instanceType string
	state                  types.InstanceStateName
	nics                   []nic
}

func instanceOf(from *types.Instance) *instance {
	i := &instance{id: aws.ToString(from.InstanceId), instanceType: string(from.InstanceType)}
	if from.Placement != nil {
		i.zone = aws.ToString(from.Placement.AvailabilityZone)
	}
	if from.State != nil {
		i.state = from.State.Name
	}
	for _, n := range from.NetworkInterfaces {
		a := n.Attachment
		if a == nil || a.Status == types.AttachmentStatusDetached {
			continue
		}
		i.nics = append(i.nics, nic{
			network:     networkOf(n.SubnetId, n.Groups),
			id:          aws.ToString(n.NetworkInterfaceId),
			description: aws.ToString(n.Description),
			attachment: attachment{
				position:            position{int(aws.ToInt32(a.NetworkCardIndex)), int(aws.ToInt32(a.DeviceIndex))},
				id:                  aws.ToString(a.AttachmentId),
				instance:            aws.ToString(from.InstanceId),
				detaching:           a.Status == types.AttachmentStatusDetaching,
				deleteOnTermination: aws.ToBool(a.DeleteOnTermination),
			},
		})
	}
	return i
}

func bySlot(a, b nic) int {
	return cmp.Or(cmp.Compare(a.policy, b.policy), cmp.Compare(a.number, b.number), cmp.Compare(a.generation, b.generation), cmp.Compare(a.id, b.id))
}
