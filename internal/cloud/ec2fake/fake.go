// Package ec2fake is a strict stand-in for the part of EC2 that deals with network interfaces, for tests.
//
// It speaks the HTTP query protocol, either as an http.Handler or as an in-memory transport, which also works inside
// testing/synctest. It refuses what EC2 refuses, and any parameter or filter that it does not implement. It can lag,
// throttle, deny and lose replies. It starts no goroutine that needs stopping.
package ec2fake

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/time/rate"
)

// The actions that the fake implements.
const (
	DescribeInstances               = "DescribeInstances"
	DescribeInstanceTypes           = "DescribeInstanceTypes"
	DescribeSubnets                 = "DescribeSubnets"
	DescribeNetworkInterfaces       = "DescribeNetworkInterfaces"
	CreateNetworkInterface          = "CreateNetworkInterface"
	AttachNetworkInterface          = "AttachNetworkInterface"
	ModifyNetworkInterfaceAttribute = "ModifyNetworkInterfaceAttribute"
	DeleteNetworkInterface          = "DeleteNetworkInterface"
)

// Config sets up a Fake. The zero value is an EC2 in us-east-1 that answers at once, and is never out of date.
type Config struct {
	// Region is the one for which requests must be signed.
	Region string
	// Seed fixes the random choices.
	Seed uint64
	// Latency is how long a request takes. It takes effect halfway, even if its sender has given up by then.
	Latency time.Duration
	// Lag is the longest that a change stays hidden. Within it, each describe shows each resource as it was at a
	// random moment, and a new ENI or attachment may be unknown to the other actions too.
	Lag time.Duration
	// Describes and Writes are the size and refill rate of each action's own token bucket. Zero means no limit.
	Describes, Writes Limit
	// PageSize cuts pages shorter than MaxResults, as EC2 may.
	PageSize int
	// TokenLifetime is how long a client token is remembered. Zero means for ever.
	TokenLifetime time.Duration
	// TokensIgnoreTags repeats the first answer to a token, even for an ENI that is gone, when only the tags differ.
	// AWS does not document which parameters it compares.
	TokensIgnoreTags bool
}

// Limit is a token bucket.
type Limit struct {
	Burst     int
	PerSecond float64
}

// Fake is one account in one region. It is safe for concurrent use.
type Fake struct {
	config Config

	mu         sync.Mutex
	random     *rand.Rand
	serial     int
	types      map[string][]int
	subnets    map[string]*subnet
	groups     map[string]bool
	instances  map[string]*history[Instance]
	interfaces map[string]*history[Interface]
	// interfaceIDs holds the keys of interfaces, sorted.
	interfaceIDs []string
	// byInstance lists the ENIs that were ever attached to each instance.
	byInstance map[string][]string
	// knownFrom is when the writes first know the ID of an ENI or of an attachment.
	knownFrom map[string]time.Time
	tokens    map[string]token

	buckets map[string]*rate.Limiter
	denied  []string
	inject  func(Call) Fault
	calls   []Call
}

// New returns an empty account that knows a few real instance types.
func New(config Config) *Fake {
	config.Region = cmp.Or(config.Region, "us-east-1")
	return &Fake{
		config: config,
		random: rand.New(rand.NewPCG(config.Seed, 0)),
		types: map[string][]int{
			"m5.large": {3}, "m5.4xlarge": {8}, "m5.24xlarge": {15},
			"p4d.24xlarge": slices.Repeat([]int{15}, 4), "p5.48xlarge": slices.Repeat([]int{2}, 32),
		},
		subnets: map[string]*subnet{}, groups: map[string]bool{},
		instances: map[string]*history[Instance]{}, interfaces: map[string]*history[Interface]{},
		byInstance: map[string][]string{}, knownFrom: map[string]time.Time{},
		tokens: map[string]token{}, buckets: map[string]*rate.Limiter{},
	}
}

// AWSConfig returns a configuration that reaches the fake in memory, with made-up credentials. It opens no socket.
func (f *Fake) AWSConfig() aws.Config {
	return aws.Config{
		Region:       f.config.Region,
		BaseEndpoint: aws.String("http://ec2.invalid"),
		HTTPClient:   &http.Client{Transport: f},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "made-up", SecretAccessKey: "made-up"}, nil
		}),
	}
}

// Environment returns the variables that point a program's SDK at the URL where the fake is served. They also keep it
// from the metadata service and from the user's own AWS files. The program should inherit no other AWS_ variable.
func (f *Fake) Environment(url string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + url, "AWS_REGION=" + f.config.Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=made-up", "AWS_SECRET_ACCESS_KEY=made-up",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// newID returns IDs that sort in the order in which they were made.
func (f *Fake) newID(prefix string) string {
	f.serial++
	return fmt.Sprintf("%s-%017x", prefix, f.serial)
}
