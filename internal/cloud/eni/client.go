package eni

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	expiring "k8s.io/apimachinery/pkg/util/cache"
)

// DefaultSettle is the default of Options.Settle.
const DefaultSettle = 30 * time.Second

// maxRegions bounds memory, since a node chooses its own provider ID. AWS has fewer regions than this.
const maxRegions = 128

// Options adjusts a Client. The zero value is right for AWS.
type Options struct {
	// Settle is the longest that EC2 is expected to take to show a change, plus the difference between the callers'
	// clocks. It delays only the replacement of an ENI that was deleted, and a second policy in one subnet.
	Settle time.Duration
}

// Client is safe for concurrent use. A process should have one, so that its calls share batches and rate limits. It
// runs nothing in the background and needs no closing.
type Client struct {
	config aws.Config
	settle time.Duration
	tokens usedTokens
	// attaching has, for each placement, the owner that has tried to attach an ENI there within the last Settle.
	attaching *expiring.Expiring

	mu      sync.Mutex
	regions map[string]*region
}

// placement is one subnet on one instance.
type placement struct{ instance, subnetID string }

// New returns a Client. It contacts nothing. The config's endpoint and credentials are used, and its retryer is not.
func New(config aws.Config, options Options) *Client {
	return &Client{config: config, settle: cmp.Or(options.Settle, DefaultSettle), attaching: expiring.NewExpiring(), regions: map[string]*region{}}
}

// DefaultRegion returns the region of the aws.Config, which may be empty.
func (c *Client) DefaultRegion() string { return c.config.Region }

// region is EC2 in one region, which is the scope of its rate limits.
type region struct {
	ec2    *ec2.Client
	pacers map[action]*pacer

	instances  *batcher[*instance]
	interfaces *batcher[[]nic]
	subnets    *cache[subnet]
	types      *cache[limits]

	// laggedAt is when EC2 last did not know an ID that it had given out.
	laggedAt atomic.Pointer[time.Time]
}

func (c *Client) region(name string) (*region, error) {
	if len(name) > maxLength || name != regionPrefix.FindString(name) {
		return nil, failf(Invalid, "%.100q is not a region", name)
	}
	if name = cmp.Or(name, c.config.Region); name == "" {
		return nil, failf(Invalid, "no region is configured, and the request names none")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.regions[name]; r != nil {
		return r, nil
	}
	if len(c.regions) == maxRegions {
		clear(c.regions)
	}
	r := &region{pacers: map[action]*pacer{}}
	r.ec2 = ec2.NewFromConfig(c.config, func(o *ec2.Options) {
		// The SDK's retries would bypass the pacers.
		o.Region, o.Retryer, o.RetryMaxAttempts = name, aws.NopRetryer{}, 0
	})
	for _, action := range actions {
		r.pacers[action] = newPacer()
	}
	r.instances = &batcher[*instance]{size: batchSize, fetch: r.describeInstances}
	r.interfaces = &batcher[[]nic]{size: batchSize, fetch: r.describeInterfaces}
	r.subnets = newCache(r.describeSubnet)
	r.types = newCache(r.describeType)
	c.regions[name] = r
	return r, nil
}

// lagging reports whether to wait until a describe shows an ID before using it. A call that fails for being early still
// counts against the rate limit of its action, whereas describes are shared between many instances.
func (r *region) lagging() bool {
	at := r.laggedAt.Load()
	return at != nil && time.Since(*at) < 10*time.Minute
}
