package eni_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

func TestAProviderIDGivesTheInstanceAndItsRegion(t *testing.T) {
	for prefix, region := range map[string]string{
		"aws:///us-east-1a/": "us-east-1", "aws://ap-southeast-2c/": "ap-southeast-2", "aws:///us-gov-west-1b/": "us-gov-west-1",
		"aws:///us-west-2-lax-1a/": "us-west-2", "aws:///us-east-1-wl1-bos-wlz-1/": "us-east-1",
		"aws:///cn-northwest-1a/": "cn-northwest-1", "aws:///eusc-de-east-1a/": "eusc-de-east-1", "aws:////": "", "aws:///": "",
	} {
		instance, err := eni.ParseProviderID(prefix + "i-0123456789abcdef0")
		require.NoError(t, err)
		require.Equal(t, eni.Instance{ID: "i-0123456789abcdef0", Region: region}, instance)
	}
	for _, providerID := range []string{
		"", "i-0123", "gce://project/zone/i-0123", "aws:///us-east-1a/", "aws:///us-east-1a/i-*", "aws:///somewhere/i-0123",
		"aws:///us-east-1a/0123abcd/fargate-ip-10-0-0-1", strings.Repeat("aws://", 1000),
	} {
		_, err := eni.ParseProviderID(providerID)
		require.Less(t, len(requireReason(t, eni.Invalid, err).Message), 200)
	}
}

func TestAMalformedRequestIsNotSent(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		for message, spoil := range map[string]func(*eni.Request){
			`"" is not a valid cluster ID`:                    func(q *eni.Request) { q.Cluster = "" },
			`"a/b" is not a valid policy name`:                func(q *eni.Request) { q.Policy = "a/b" },
			`"i-*" is not an instance ID`:                     func(q *eni.Request) { q.Instance.ID = "i-*" },
			`"us-east-1a" is not a region`:                    func(q *eni.Request) { q.Instance.Region = "us-east-1a" },
			"the count must be from 0 to 128, not -1":         func(q *eni.Request) { q.Count = -1 },
			"the count must be from 0 to 128, not 129":        func(q *eni.Request) { q.Count = 129 },
			`"sg-1" is not a subnet ID`:                       func(q *eni.Request) { q.SubnetID = "sg-1" },
			`"default" is not a security group ID`:            func(q *eni.Request) { q.SecurityGroupIDs = []string{"default"} },
			"an ENI takes at most 16 security groups, not 17": func(q *eni.Request) { q.SecurityGroupIDs = make([]string, 17) },
		} {
			request := r.request(1)
			spoil(&request)
			_, err := ensure(r.client, request)
			require.Equal(t, message, requireReason(t, eni.Invalid, err).Message)
		}
		_, err := r.client.Sweep(t.Context(), eni.SweepRequest{Cluster: "*"})
		requireReason(t, eni.Invalid, err)
		require.Empty(t, r.Calls())
	})
}
