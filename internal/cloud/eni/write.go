package eni

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

func (r *region) attach(ctx context.Context, n nic, at position) (attachment, error) {
	output, err := call(ctx, r, attachInterface, r.ec2.AttachNetworkInterface, &ec2.AttachNetworkInterfaceInput{
		NetworkInterfaceId: &n.id,
		InstanceId:         &n.instance,
		DeviceIndex:        aws.Int32(int32(at.device)),
		// Card 0 is named too. Without it EC2 has been known to look for the device index on every card.
		NetworkCardIndex: aws.Int32(int32(at.card)),
	})
	if err != nil {
		r.noteLag(n, err)
		return attachment{}, err
	}
	return attachment{position: at, id: aws.ToString(output.AttachmentId), instance: n.instance}, nil
}

// deleteOnTermination has the ENI deleted with its instance. EC2 cannot be asked for that when attaching.
func (r *region) deleteOnTermination(ctx context.Context, n nic) error {
	_, err := call(ctx, r, modifyInterface, r.ec2.ModifyNetworkInterfaceAttribute, &ec2.ModifyNetworkInterfaceAttributeInput{
		NetworkInterfaceId: &n.id,
		Attachment:         &types.NetworkInterfaceAttachmentChanges{AttachmentId: &n.attachment.id, DeleteOnTermination: aws.Bool(true)},
	})
	r.noteLag(n, err)
	return err
}

// delete is safe on an old view, because EC2 refuses to delete an ENI that is attached.
func (r *region) delete(ctx context.Context, n nic) error {
	_, err := call(ctx, r, deleteInterface, r.ec2.DeleteNetworkInterface, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &n.id})
	return err
}

func (r *region) noteLag(n nic, err error) {
	if n.undescribed && (hasCode(err, codeNoInterface) || hasCode(err, codeNoAttachment)) {
		r.laggedAt.Store(new(time.Now()))
	}
}
