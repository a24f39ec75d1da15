package eni_test

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

func always(action string, fault ec2fake.Fault) func(ec2fake.Call) ec2fake.Fault {
	return func(call ec2fake.Call) ec2fake.Fault {
		if call.Action == action {
			return fault
		}
		return ec2fake.NoFault
	}
}

func TestEnsureSaysWhyItCannotFinish(t *testing.T) {
	for name, c := range map[string]struct {
		arrange  func(*rig, *eni.Request)
		reason   eni.Reason
		message  string
		attached int
	}{
		"the subnet has three addresses left": {
			func(r *rig, q *eni.Request) { q.SubnetID = r.AddSubnet(zone, "10.1.0.0/29") }, eni.SubnetFull, "has no free address", 3,
		},
		"the subnet is in another zone": {
			func(r *rig, q *eni.Request) { q.SubnetID = r.AddSubnet("us-east-1b", "10.1.0.0/24") }, eni.WrongZone, "is in us-east-1b, and i-", 0,
		},
		"the subnet does not exist": {
			func(_ *rig, q *eni.Request) { q.SubnetID = "subnet-0" }, eni.Refused, "InvalidSubnetID.NotFound", 0,
		},
		"a security group does not exist": {
			func(_ *rig, q *eni.Request) { q.SecurityGroupIDs = []string{"sg-0"} }, eni.Refused, "'sg-0' does not exist", 0,
		},
		"the instance is not in the account": {
			func(_ *rig, q *eni.Request) { q.Instance.ID = "i-0" }, eni.InstanceGone, "does not list i-0", 0,
		},
		"the instance is shutting down": {
			func(r *rig, _ *eni.Request) { r.SetState(r.instance.ID, "shutting-down") }, eni.InstanceGone, "is shutting-down", 0,
		},
		"the instance is stopping": {
			func(r *rig, _ *eni.Request) { r.SetState(r.instance.ID, "stopping") }, eni.NotYetConsistent, "is stopping", 0,
		},
		"the request is signed for the instance's region": {
			func(_ *rig, q *eni.Request) { q.Instance.Region = "eu-west-1" }, eni.Refused, "AuthFailure", 0,
		},
		"creating is throttled": {
			func(r *rig, _ *eni.Request) { r.Inject(always(ec2fake.CreateNetworkInterface, ec2fake.Throttle)) },
			eni.Throttled, "rate limit on ec2:CreateNetworkInterface", 0,
		},
		"describing is throttled": {
			func(r *rig, _ *eni.Request) { r.Inject(always(ec2fake.DescribeInstances, ec2fake.Throttle)) },
			eni.Throttled, "rate limit on ec2:DescribeInstances", 0,
		},
		"EC2 fails": {
			func(r *rig, _ *eni.Request) { r.Inject(always(ec2fake.AttachNetworkInterface, ec2fake.FailInternally)) },
			eni.Unavailable, "ec2:AttachNetworkInterface: InternalError", 0,
		},
		"EC2 does not answer": {
			func(r *rig, _ *eni.Request) { r.Inject(always(ec2fake.DescribeInstances, ec2fake.HangReply)) }, eni.Unavailable, "deadline exceeded", 0,
		},
		"STS refuses the role, which is no right of EC2's": {
			func(r *rig, _ *eni.Request) {
				config := r.AWSConfig()
				config.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
					return aws.Credentials{}, &smithy.OperationError{ServiceID: "STS", Err: &smithy.GenericAPIError{Code: "AccessDenied", Message: "no\n\x1b"}}
				})
				r.client = eni.New(config, eni.Options{})
			},
			eni.Unavailable, "AccessDenied: no  ", 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
				request, began := r.request(4), time.Now()
				c.arrange(r, &request)
				result, err := ensure(r.client, request)
				failure := requireReason(t, c.reason, err)
				require.Contains(t, failure.Message, c.message)
				require.Len(t, result.Attached, c.attached)
				require.Equal(t, c.reason == eni.Throttled || c.reason == eni.NotYetConsistent, failure.RetryAfter > 0)
				require.LessOrEqual(t, time.Since(began), actionDeadline)
				require.Less(t, len(r.Calls()), 30)
			})
		})
	}
}

func TestAMissingRightIsNamedAndGrantingItFinishesTheWork(t *testing.T) {
	for _, action := range []string{
		"ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeSubnets", "ec2:DescribeNetworkInterfaces",
		"ec2:CreateNetworkInterface", "ec2:CreateTags", "ec2:AttachNetworkInterface", "ec2:ModifyNetworkInterfaceAttribute",
	} {
		onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
			r.Deny(action)
			for range 3 {
				_, err := ensure(r.client, r.request(2))
				failure := requireReason(t, eni.MissingRight, err)
				require.Equal(t, action, failure.Action)
				require.Equal(t, "the IAM policy does not allow "+action, failure.Message)
			}
			r.Deny()
			_, err := ensure(r.client, r.request(2))
			require.NoError(t, err)
			r.requireExactly(2)
			require.Equal(t, 2, r.Count(ec2fake.CreateNetworkInterface, ""))
		})
	}
}

func TestCancellingEndsTheCallAtOnce(t *testing.T) {
	onFakeClock(t, ec2fake.Config{}, func(t *testing.T, r *rig) {
		r.Inject(always(ec2fake.CreateNetworkInterface, ec2fake.HangReply))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		began := time.Now()
		_, err := r.client.Ensure(ctx, r.request(4))
		requireReason(t, eni.Unavailable, err)
		require.Equal(t, time.Second, time.Since(began))
	})
}
