package model

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
)

// The policies x and y use the primary ENI's subnet, so one is the other renamed. z has a subnet of its own.
var eniPolicies = []string{"x", "y", "z"}

// tooMany is a mistyped count. An instance has room for any other counts together, beside the CNI's ENIs.
const tooMany = 40

type eniSpec struct {
	count  int
	dryRun bool
}

// cloud is the account in the histories of ENIs, and their oracle. The world's lock guards it.
type cloud struct {
	*world

	ec2       *ec2fake.Fake
	clusterID string
	subnets   map[string]string
	// instances has each node's present instance, and reported what its probe last said.
	instances map[string]ec2fake.Instance
	reported  map[string]*pb.Inventory
	policies  map[string]eniSpec

	// ambushes wait for a call, each of its own action. Every call that names the instance cursed hangs.
	ambushes []ambush
	cursed   string

	// most has the highest count that was ever enforced in each subnet, and enforced the policies that ever were.
	most     map[string]int
	enforced map[string]bool
	// attached has where each of our ENIs was last seen attached, and theirs the ENIs that are not ours.
	attached map[string]ec2fake.Attachment
	theirs   map[string]ec2fake.Interface
}

// ambush is something that happens just before EC2 acts on a call.
type ambush struct {
	action string
	spring func(*cloud, ec2fake.Call) ec2fake.Fault
}

func newCloud(w *world, config ec2fake.Config) *cloud {
	c := &cloud{
		world: w, ec2: ec2fake.New(config), instances: map[string]ec2fake.Instance{}, reported: map[string]*pb.Inventory{}, policies: map[string]eniSpec{},
		most: map[string]int{}, enforced: map[string]bool{}, attached: map[string]ec2fake.Attachment{}, theirs: map[string]ec2fake.Interface{},
	}
	w.createCRD(v1alpha1.KindNICPolicy)
	system := newObject([]byte(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system"}}`))
	w.put("namespaces", system)
	c.clusterID = string(system.GetUID())
	primary := c.ec2.AddSubnet("us-east-1a", "10.0.0.0/20")
	c.subnets = map[string]string{"x": primary, "y": primary, "z": c.ec2.AddSubnet("us-east-1a", "10.1.0.0/20")}
	for _, name := range nodeNames {
		c.launch(w.nodes[name])
	}
	// Another cluster in the account has left an ENI unattached, and so has the CNI.
	for _, tags := range []map[string]string{nil, {
		eni.TagCluster: "another", eni.TagPolicy: "x", eni.TagInstance: c.instances["a"].ID,
		eni.TagNumber: "0", eni.TagGeneration: "0", eni.TagCreated: "1999-01-01T00:00:00Z",
	}} {
		n := must(c.ec2.Create(ec2fake.Interface{SubnetID: primary, Tags: tags}))
		c.theirs[n.ID] = n
	}
	c.ec2.Inject(c.intercept)
	return c
}

// configFor returns what a replica's executor is given. A replica that has crashed sends nothing more.
func (c *cloud) configFor(r *replica) *aws.Config {
	if c == nil {
		return nil
	}
	config := c.ec2.AWSConfig()
	config.HTTPClient = ec2Client{c, r}
	return &config
}

type ec2Client struct {
	cloud *cloud
	from  *replica
}

func (e ec2Client) Do(request *http.Request) (*http.Response, error) {
	e.cloud.mu.Lock()
	dead := e.from.dead
	e.cloud.mu.Unlock()
	if dead {
		return nil, errUnreachable
	}
	return e.cloud.ec2.RoundTrip(request)
}

func (c *cloud) intercept(call ec2fake.Call) ec2fake.Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.judgeAccount()
	if isWrite(call) {
		c.logf("  %s %s %s %s", call.Action, call.Params.Get("NetworkInterfaceId"), call.Params.Get("InstanceId"), call.Params.Get("DeviceIndex"))
	}
	if c.cursed != "" && call.Params.Get("InstanceId") == c.cursed {
		c.unlocked(func() { time.Sleep(lateBy) })
		return ec2fake.LoseRequest
	}
	i := slices.IndexFunc(c.ambushes, func(a ambush) bool { return a.action == call.Action })
	if i < 0 {
		return ec2fake.NoFault
	}
	sprung := c.ambushes[i]
	c.ambushes = slices.Delete(c.ambushes, i, i+1)
	return sprung.spring(c, call)
}

// launch gives a node's name to a new instance.
func (c *cloud) launch(n *node) {
	if old, exists := c.instances[n.name]; exists {
		c.terminate(old.ID)
	}
	instance := c.ec2.AddInstance("m5.24xlarge", c.subnets["x"])
	c.instances[n.name] = instance
	n.mainboard, n.disks = n.mainboard+1, n.disks+1
	c.reregister(n)
}

// reregister makes the Node again, without its record.
func (c *cloud) reregister(n *node) {
	c.delete("nodes", n.name)
	c.register(n)
	c.updateNode(n, func(object *corev1.Node) { object.Spec.ProviderID = c.instances[n.name].ProviderID() })
}

func (c *cloud) terminate(instanceID string) {
	for _, n := range c.ec2.AttachedTo(instanceID) {
		delete(c.attached, n.ID)
		delete(c.theirs, n.ID)
	}
	c.ec2.SetState(instanceID, "terminated")
}

func (c *cloud) isRunning(name string) bool { return len(c.ec2.AttachedTo(c.instances[name].ID)) > 0 }

func (c *cloud) applyPolicy(name string, s eniSpec) {
	resource, subnet := v1alpha1.KindNICPolicy.Resource().Resource, either(name == "z", fmt.Sprintf(`, "subnetID": %q`, c.subnets[name]), "")
	next := newObject(fmt.Appendf(nil, `{"apiVersion": %q, "kind": "NICPolicy", "metadata": {"name": %q, "generation": 1},
		"spec": {"dryRun": %t, "aws": {"count": %d%s}}}`, v1alpha1.GroupVersion, name, s.dryRun, s.count, subnet))
	if live := c.objects[resource][name]; live != nil {
		next.SetGeneration(live.GetGeneration() + 1)
	}
	c.put(resource, next)
	if c.policies[name] = s; !s.dryRun && s.count != tooMany {
		c.most[c.subnets[name]], c.enforced[name] = max(c.most[c.subnets[name]], s.count), true
	}
}

func (c *cloud) deletePolicy(name string) {
	c.delete(v1alpha1.KindNICPolicy.Resource().Resource, name)
	delete(c.policies, name)
}

// run lets time pass, while the probes report what is attached.
func (c *cloud) run(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end) && c.violation == ""; {
		for _, name := range slices.Sorted(maps.Keys(c.instances)) {
			if inventory := c.ec2.Inventory(c.instances[name].ID, 0); c.isRunning(name) && !proto.Equal(inventory, c.reported[name]) {
				c.reported[name] = inventory
				c.nodes[name].feed.Publish(inventory)
			}
		}
		c.sleep(min(time.Until(end), 5*time.Second))
		c.judgeAccount()
	}
}
