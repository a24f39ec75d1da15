package eni

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// create makes an ENI for a slot in which none is seen, with the first token that is not yet used.
//
// A used token nearly always means that its ENI is about to show up, so the first one that is met starts a wait. That
// wait only saves creating a spare; fill decides what is safe to attach.
func (j *job) create(ctx context.Context, s slot) (nic, error) {
	for {
		generation, notBefore, known := j.client.tokens.next(s)
		if time.Now().Before(notBefore) {
			return nic{}, notYet(0, "an ENI has been created for %s, and EC2 does not show it yet", s.instance)
		}
		n, created, err := j.createWith(ctx, identity{s, generation, time.Now()})
		if err != nil {
			return nic{}, err
		}
		if created || !known {
			notBefore = time.Now().Add(j.client.settle / 3)
		}
		if !created || generation > 0 {
			j.client.tokens.note(s, generation, notBefore)
		}
		if created {
			j.changes.wrote(n)
			return n, nil
		}
	}
}

// createWith reports whether the identity's token made a new ENI. The time in the tags makes the request differ from
// any earlier one with that token, so EC2 refuses it. Should EC2 repeat its earlier answer instead, the time tells.
func (j *job) createWith(ctx context.Context, id identity) (n nic, created bool, err error) {
	output, err := call(ctx, j.region, createInterface, j.ec2.CreateNetworkInterface, &ec2.CreateNetworkInterfaceInput{
		ClientToken:       aws.String(id.token()),
		SubnetId:          &j.network.subnetID,
		Groups:            j.network.groups,
		Description:       aws.String(id.description()),
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeNetworkInterface, Tags: id.tags()}},
	})
	switch {
	case err == nil && output.NetworkInterface == nil:
		return nic{}, false, failf(Unavailable, "EC2's answer to ec2:%s has no ENI in it", createInterface)
	case err == nil:
		n = nicOf(output.NetworkInterface)
		if !n.created.IsZero() && !n.created.Equal(id.created) {
			return nic{}, false, nil
		}
		n.identity, n.network, n.undescribed = id, j.network, true
		return n, true, nil
	case strings.HasPrefix(asError(err).Code, "Idempotent"), hasCode(err, codeNoInterface):
		return nic{}, false, nil
	case hasReason(err, SubnetFull):
		asError(err).Message = j.network.subnetID + " has no free address"
	}
	return nic{}, false, err
}

// usedTokens remembers the tokens that are known to be used, so that a later call does not try them again. Losing it
// costs time and calls, and nothing else. A slot whose first token worked has no entry.
type usedTokens struct {
	mu     sync.Mutex
	slots  map[slot]usedToken
	pruned time.Time
}

type usedToken struct {
	generation       int
	notBefore, noted time.Time
}

// rememberFor is far shorter than EC2 keeps a token, and far longer than a caller waits to try again.
const rememberFor = 30 * time.Minute

// next returns the first generation that may be unused, and when to try it.
func (u *usedTokens) next(s slot) (generation int, notBefore time.Time, known bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	used, known := u.slots[s]
	if !known || time.Since(used.noted) > rememberFor {
		return 0, time.Time{}, false
	}
	return used.generation + 1, used.notBefore, true
}

func (u *usedTokens) note(s slot, generation int, notBefore time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.slots == nil {
		u.slots = map[slot]usedToken{}
	}
	if time.Since(u.pruned) > rememberFor {
		maps.DeleteFunc(u.slots, func(_ slot, used usedToken) bool { return time.Since(used.noted) > rememberFor })
		u.pruned = time.Now()
	}
	u.slots[s] = usedToken{generation, notBefore, time.Now()}
}
