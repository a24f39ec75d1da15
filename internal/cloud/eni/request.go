package eni

import (
	"net/netip"
	"regexp"
	"strings"
)

const (
	// MaxCount is the most ENIs that a Request may ask for. It is more than any instance type takes.
	MaxCount = 128
	// MaxSecurityGroups is the most that AWS allows on one ENI, with the quota raised as far as it goes.
	MaxSecurityGroups = 16
)

// Request asks for a policy's ENIs on one instance.
type Request struct {
	// Cluster tells this cluster's ENIs from those of others in the account. It must never change.
	Cluster string
	// Policy owns the ENIs. Under another name it owns none of them.
	Policy   string
	Instance Instance
	Count    int
	// SubnetID and SecurityGroupIDs default to those of the primary ENI. They apply only to ENIs not yet attached.
	SubnetID         string
	SecurityGroupIDs []string
}

// Instance names an EC2 instance. An empty Region stands for that of the aws.Config.
type Instance struct{ ID, Region string }

// Result is what is known about an instance. Beside an error it may be incomplete, or empty.
type Result struct {
	// Attached lists the policy's ENIs, surplus included, in an order that is the same on every call.
	Attached []Interface
}

// Interface is an attached ENI.
type Interface struct {
	ID, MAC string
	// Address has the prefix length of its subnet. It is IPv6 only where the subnet has no IPv4 range.
	Address netip.Prefix
}

// The patterns leave lengths to matches, because counted repetition is costly to compile at every start.
var (
	// A name has none of the wildcards of EC2's filters.
	namePattern     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]*$`)
	instancePattern = regexp.MustCompile(`^i-[0-9a-z]+$`)
	subnetPattern   = regexp.MustCompile(`^subnet-[0-9a-z-]+$`)
	groupPattern    = regexp.MustCompile(`^sg-[0-9a-z-]+$`)
	// A zone's name begins with its region's, which ends at the first number: us-east-1a, us-gov-west-1b, the Local
	// Zone us-west-2-lax-1a, the Wavelength Zone us-east-1-wl1-bos-wlz-1.
	regionPrefix = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+`)
)

// maxLength is that of a Kubernetes name, and fits in a tag and in a filter.
const maxLength = 253

func matches(pattern *regexp.Regexp, text string) bool {
	return len(text) <= maxLength && pattern.MatchString(text)
}

// ParseProviderID reads a Node's spec.providerID, which has the form aws:///ZONE/INSTANCE. The zone may be missing.
func ParseProviderID(providerID string) (Instance, error) {
	path, isAWS := strings.CutPrefix(providerID, "aws://")
	zone, id, hasZone := strings.Cut(strings.TrimLeft(path, "/"), "/")
	if !hasZone {
		zone, id = "", zone
	}
	region := regionPrefix.FindString(zone)
	if !isAWS || !matches(instancePattern, id) || hasZone && !matches(regionPrefix, zone) {
		return Instance{}, failf(Invalid, "the provider ID %.100q does not name an EC2 instance", providerID)
	}
	return Instance{ID: id, Region: region}, nil
}

func (r Request) validate() error {
	switch {
	case !matches(namePattern, r.Cluster):
		return failf(Invalid, "%.100q is not a valid cluster ID", r.Cluster)
	case !matches(namePattern, r.Policy):
		return failf(Invalid, "%.100q is not a valid policy name", r.Policy)
	case !matches(instancePattern, r.Instance.ID):
		return failf(Invalid, "%.100q is not an instance ID", r.Instance.ID)
	case r.Count < 0 || r.Count > MaxCount:
		return failf(Invalid, "the count must be from 0 to %d, not %d", MaxCount, r.Count)
	case r.SubnetID != "" && !matches(subnetPattern, r.SubnetID):
		return failf(Invalid, "%.100q is not a subnet ID", r.SubnetID)
	case len(r.SecurityGroupIDs) > MaxSecurityGroups:
		return failf(Invalid, "an ENI takes at most %d security groups, not %d", MaxSecurityGroups, len(r.SecurityGroupIDs))
	}
	for _, group := range r.SecurityGroupIDs {
		if !matches(groupPattern, group) {
			return failf(Invalid, "%.100q is not a security group ID", group)
		}
	}
	return nil
}
