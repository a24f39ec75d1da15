package eni_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	cluster = "cluster-a"
	policy  = "storage"
	zone    = "us-east-1a"
	// actionDeadline is what the executor gives one call.
	actionDeadline = 10 * time.Second
)

// rig is an account with one subnet, one security group and one instance that takes eight ENIs.
type rig struct {
	*ec2fake.Fake
	t             testing.TB
	client        *eni.Client
	subnet, group string
	instance      ec2fake.Instance
}

func newRig(t testing.TB, config ec2fake.Config) *rig {
	r := &rig{Fake: ec2fake.New(config), t: t}
	r.subnet, r.group = r.AddSubnet(zone, "10.0.0.0/16"), r.AddSecurityGroup()
	r.instance = r.AddInstance("m5.4xlarge", r.subnet, r.group)
	r.restart()
	return r
}

// onFakeClock runs a test with a rig inside a synctest bubble.
func onFakeClock(t *testing.T, config ec2fake.Config, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, config)) })
}

// restart replaces the client with one that remembers nothing.
func (r *rig) restart() { r.client = eni.New(r.AWSConfig(), eni.Options{}) }

func (r *rig) request(count int) eni.Request { return requestFor(r.instance, count) }

func requestFor(instance ec2fake.Instance, count int) eni.Request {
	return eni.Request{Cluster: cluster, Policy: policy, Instance: eni.Instance{ID: instance.ID}, Count: count}
}

func ensure(client *eni.Client, request eni.Request) (eni.Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), actionDeadline)
	defer cancel()
	return client.Ensure(ctx, request)
}

// retryAfter is the planner's wait, or false for an error that does not pass by itself.
func retryAfter(err error) (time.Duration, bool) {
	failure, ok := errors.AsType[*eni.Error](err)
	if !ok || !slices.Contains([]eni.Reason{eni.Throttled, eni.NotYetConsistent, eni.Unavailable}, failure.Reason) {
		return 0, false
	}
	return max(failure.RetryAfter, time.Second), true
}

// converge retries as the planner does, for up to five minutes.
func (r *rig) converge(request eni.Request) (eni.Result, error) {
	for began := time.Now(); ; {
		result, err := ensure(r.client, request)
		wait, again := retryAfter(err)
		if !again || time.Since(began) > 5*time.Minute {
			return result, err
		}
		time.Sleep(wait)
	}
}

func (r *rig) mustConverge(request eni.Request) eni.Result {
	r.t.Helper()
	result, err := r.converge(request)
	require.NoError(r.t, err)
	return result
}

// leaveUnattached has ENIs created for the request and not attached, as a crash would.
func (r *rig) leaveUnattached(request eni.Request) {
	r.t.Helper()
	r.Deny("ec2:AttachNetworkInterface")
	_, err := r.converge(request)
	requireReason(r.t, eni.MissingRight, err)
	r.Deny()
	r.restart()
}

// attachForeign attaches an ENI of someone else's.
func (r *rig) attachForeign(instance ec2fake.Instance, card, device int) (ec2fake.Interface, error) {
	n, err := r.Create(ec2fake.Interface{SubnetID: r.subnet, Description: "aws-K8S-" + instance.ID})
	if err == nil {
		err = r.Attach(n.ID, instance.ID, card, device)
	}
	return n, err
}

// own returns the true state of the cluster's ENIs.
func (r *rig) own() []ec2fake.Interface {
	return slices.DeleteFunc(r.Interfaces(), func(n ec2fake.Interface) bool { return n.Tags[eni.TagCluster] != cluster })
}

// requireExactly checks that the cluster has that many ENIs, all attached and all deleted with their instance.
func (r *rig) requireExactly(count int) {
	r.t.Helper()
	require.Len(r.t, r.own(), count)
	for _, n := range r.own() {
		require.Equal(r.t, n.Tags[eni.TagInstance], n.Attachment.InstanceID, n.ID)
		require.True(r.t, n.Attachment.DeleteOnTermination, n.ID)
	}
}

func (r *rig) writes() []ec2fake.Call {
	return slices.DeleteFunc(r.Calls(), func(c ec2fake.Call) bool { return strings.HasPrefix(c.Action, "Describe") })
}

func requireReason(t testing.TB, want eni.Reason, err error) eni.Error {
	t.Helper()
	var failure *eni.Error
	require.ErrorAs(t, err, &failure)
	require.Equal(t, want, failure.Reason, failure.Message)
	return *failure
}

// positions returns the network card and the device index of each ENI.
func (r *rig) positions(interfaces []eni.Interface) (found [][2]int) {
	own := r.own()
	for _, n := range interfaces {
		at := own[slices.IndexFunc(own, func(each ec2fake.Interface) bool { return each.ID == n.ID })].Attachment
		found = append(found, [2]int{at.NetworkCard, at.DeviceIndex})
	}
	return found
}
