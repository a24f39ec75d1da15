package eni

import (
	"context"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// pageSize bounds the memory that one answer takes while it is parsed.
const pageSize = 200

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

// describeInstances uses a filter, because with a list of IDs one unknown instance would fail the whole request.
func (r *region) describeInstances(ctx context.Context, ids []string) (map[string]*instance, error) {
	found := map[string]*instance{}
	input := &ec2.DescribeInstancesInput{Filters: filter("instance-id", ids...), MaxResults: aws.Int32(pageSize)}
	for {
		page, err := call(ctx, r, describeInstances, r.ec2.DescribeInstances, input)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, each := range reservation.Instances {
				found[aws.ToString(each.InstanceId)] = instanceOf(&each)
			}
		}
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return found, nil
		}
	}
}

// describeInterfaces returns the ENIs that any cluster created for each instance, attached or not.
func (r *region) describeInterfaces(ctx context.Context, instanceIDs []string) (map[string][]nic, error) {
	found := map[string][]nic{}
	err := r.eachInterface(ctx, filter("tag:"+TagInstance, instanceIDs...), func(n nic) {
		found[n.instance] = append(found[n.instance], n)
	})
	return found, err
}

func (r *region) eachInterface(ctx context.Context, filters []types.Filter, visit func(nic)) error {
	input := &ec2.DescribeNetworkInterfacesInput{Filters: filters, MaxResults: aws.Int32(pageSize)}
	for {
		page, err := call(ctx, r, describeInterfaces, r.ec2.DescribeNetworkInterfaces, input)
		if err != nil {
			return err
		}
		for _, each := range page.NetworkInterfaces {
			visit(nicOf(&each))
		}
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			return nil
		}
	}
}

type subnet struct {
	zone string
	cidr netip.Prefix
}

func (r *region) describeSubnet(ctx context.Context, id string) (subnet, error) {
	output, err := call(ctx, r, describeSubnets, r.ec2.DescribeSubnets, &ec2.DescribeSubnetsInput{SubnetIds: []string{id}})
	if err != nil {
		return subnet{}, err
	}
	for _, each := range output.Subnets {
		if aws.ToString(each.SubnetId) != id {
			continue
		}
		block := each.CidrBlock
		if block == nil && len(each.Ipv6CidrBlockAssociationSet) > 0 {
			block = each.Ipv6CidrBlockAssociationSet[0].Ipv6CidrBlock
		}
		if cidr, err := netip.ParsePrefix(aws.ToString(block)); err == nil {
			return subnet{zone: aws.ToString(each.AvailabilityZone), cidr: cidr}, nil
		}
	}
	return subnet{}, failf(Refused, "EC2 gives no address range for %s", id)
}

func (r *region) describeType(ctx context.Context, name string) (limits, error) {
	input := &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(name)}}
	output, err := call(ctx, r, describeTypes, r.ec2.DescribeInstanceTypes, input)
	if err != nil {
		return limits{}, err
	}
	for _, each := range output.InstanceTypes {
		info := each.NetworkInfo
		if string(each.InstanceType) != name || info == nil {
			continue
		}
		found := limits{total: int(aws.ToInt32(info.MaximumNetworkInterfaces))}
		for _, c := range info.NetworkCards {
			// Some cards take only EFA interfaces.
			if len(c.InterfaceTypes) == 0 || slices.Contains(c.InterfaceTypes, "interface") {
				found.cards = append(found.cards, card{int(aws.ToInt32(c.NetworkCardIndex)), int(aws.ToInt32(c.MaximumNetworkInterfaces))})
			}
		}
		if len(info.NetworkCards) == 0 {
			found.cards = []card{{0, found.total}}
		}
		return found, nil
	}
	return limits{}, failf(Refused, "EC2 gives no network limits for the instance type %.100q", name)
}
