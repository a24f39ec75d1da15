package eni

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// The tags that every ENI gets when it is created. An ENI is ours only if it has all those under nodemuster.io.
const (
	TagCluster  = "nodemuster.io/cluster"
	TagPolicy   = "nodemuster.io/policy"
	TagInstance = "nodemuster.io/instance"
	// TagNumber is the ENI's number among those of its policy on its instance.
	TagNumber = "nodemuster.io/number"
	// TagGeneration counts the ENIs that had that number before.
	TagGeneration = "nodemuster.io/generation"
	// TagCreated is there because EC2 does not say how old an ENI is.
	TagCreated = "nodemuster.io/created"
	// TagNoManage keeps the VPC CNI from giving the ENI's addresses to pods, and from freeing it.
	TagNoManage = "node.k8s.amazonaws.com/no_manage"
)

// owner is one policy of one cluster on one instance.
type owner struct{ cluster, policy, instance string }

// description marks the owner's ENIs in the answer to DescribeInstances, which leaves out their tags.
func (o owner) description() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s", o.cluster, o.policy, o.instance))
	return fmt.Sprintf("nodemuster data NIC %x", sum[:8])
}

// slot is one of the ENIs that an owner should have.
type slot struct {
	owner
	number int
}

// identity is what an ENI's tags say.
type identity struct {
	slot
	generation int
	created    time.Time
}

// token is 64 characters long, which is the most that EC2 takes.
func (i identity) token() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s/%d/%d", i.cluster, i.policy, i.instance, i.number, i.generation)))
}

func (i identity) tags() []types.Tag {
	tag := func(key, value string) types.Tag { return types.Tag{Key: &key, Value: &value} }
	return []types.Tag{
		tag(TagCluster, i.cluster),
		tag(TagPolicy, i.policy),
		tag(TagInstance, i.instance),
		tag(TagNumber, strconv.Itoa(i.number)),
		tag(TagGeneration, strconv.Itoa(i.generation)),
		tag(TagCreated, i.created.UTC().Format(time.RFC3339Nano)),
		tag(TagNoManage, "true"),
	}
}

// identityOf returns the zero identity, which belongs to no cluster, unless the tags are complete.
func identityOf(tags []types.Tag) identity {
	value := func(key string) string {
		for _, tag := range tags {
			if aws.ToString(tag.Key) == key {
				return aws.ToString(tag.Value)
			}
		}
		return ""
	}
	owner := owner{value(TagCluster), value(TagPolicy), value(TagInstance)}
	number, badNumber := strconv.ParseUint(value(TagNumber), 10, 16)
	generation, badGeneration := strconv.ParseUint(value(TagGeneration), 10, 16)
	created, badTime := time.Parse(time.RFC3339Nano, value(TagCreated))
	if owner.policy == "" || owner.instance == "" || badNumber != nil || badGeneration != nil || badTime != nil {
		return identity{}
	}
	return identity{slot{owner, int(number)}, int(generation), created}
}
