package eni

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// action is an operation of EC2. Each has a rate limit of its own.
type action string

const (
	describeInstances  action = "DescribeInstances"
	describeTypes      action = "DescribeInstanceTypes"
	describeSubnets    action = "DescribeSubnets"
	describeInterfaces action = "DescribeNetworkInterfaces"
	createInterface    action = "CreateNetworkInterface"
	attachInterface    action = "AttachNetworkInterface"
	modifyInterface    action = "ModifyNetworkInterfaceAttribute"
	deleteInterface    action = "DeleteNetworkInterface"
)

var actions = []action{
	describeInstances, describeTypes, describeSubnets, describeInterfaces,
	createInterface, attachInterface, modifyInterface, deleteInterface,
}

const (
	// attemptTimeout bounds one request.
	attemptTimeout = 15 * time.Second
	// maxAttempts is how often a request is sent while EC2 is Unavailable.
	maxAttempts = 3
)

// call sends a request when its pacer allows, and again if it is throttled or gets no answer. Every request of this
// package is safe to repeat: a create has a token, and EC2 refuses to attach an ENI that is attached.
func call[In, Out any](
	ctx context.Context, r *region, action action,
	send func(context.Context, *In, ...func(*ec2.Options)) (*Out, error), input *In,
) (*Out, error) {
	pacer := r.pacers[action]
	for failures := 0; ; {
		patience := timeLeft(ctx)
		if action == createInterface {
			patience /= 3 // The rest is for attaching it, so that an ENI is seldom left unattached between two calls.
		}
		if !pacer.wait(ctx, patience) {
			failure := failf(Throttled, "waiting for the account's rate limit on ec2:%s", action)
			failure.Action, failure.RetryAfter = "ec2:"+string(action), pacer.retryAfter()
			return nil, failure
		}
		sent := time.Now()
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		output, err := send(attempt, input)
		cancel()
		if err == nil {
			pacer.accepted()
			return output, nil
		}
		failure := classify(action, err)
		switch failure.Reason {
		case Throttled:
			pacer.throttled(sent)
		case Unavailable:
			failures++
			if failures == maxAttempts || !sleep(ctx, jitter(100*time.Millisecond<<failures)) {
				return nil, failure
			}
		default:
			pacer.accepted()
			return nil, failure
		}
	}
}

// reserve is the part of a deadline that is not spent waiting, so that a last request can be answered and the caller
// can pass on the result.
const reserve = 500 * time.Millisecond

// timeLeft is how long the caller can afford to wait.
func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(time.Until(deadline)-reserve, 0)
	}
	return time.Hour
}

// sleep reports whether it slept for the whole duration. It does not begin if the deadline leaves too little time.
func sleep(ctx context.Context, duration time.Duration) bool {
	if duration <= 0 {
		return true
	}
	if duration > timeLeft(ctx) {
		return false
	}
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// jitter returns between three and five quarters of a positive duration.
func jitter(duration time.Duration) time.Duration { return duration*3/4 + rand.N(duration/2+1) }
