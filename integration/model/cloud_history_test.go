package model

import (
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
)

func cloudStep(do func(*cloud), format string, args ...any) step {
	return stepf(func(w *world) { do(w.cloud) }, format, args...)
}

// drawCloudHistory draws the life of three nodes on AWS.
func drawCloudHistory(t *rapid.T) []step {
	config := ec2fake.Config{
		Seed: rapid.Uint64().Draw(t, "seed"), Latency: oneOf(t, "latency", 20*time.Millisecond, 400*time.Millisecond),
		Lag: oneOf(t, "lag", 0, 2*time.Second, 15*time.Second), TokensIgnoreTags: rapid.Bool().Draw(t, "tokens"),
		Writes: oneOf(t, "limit", ec2fake.Limit{}, ec2fake.Limit{Burst: 2, PerSecond: 1}),
	}
	history := []step{stepf(func(w *world) { w.cloud = newCloud(w, config) }, "EC2 is %+v", config), leader.starts(), standby.starts()}
	// An ambush comes before each event, since it needs calls to be made.
	episode := rapid.Custom(func(t *rapid.T) []step {
		length := oneOf(t, "length", 600*time.Millisecond, 0, 3*time.Second, 40*time.Second)
		return []step{ambushStep(t), cloudEvent(t), cloudStep(func(c *cloud) { c.run(length) }, "%s pass", length)}
	})
	return slices.Concat(history, []step{nicPolicyStep(t)}, slices.Concat(rapid.SliceOfN(episode, 6, 14).Draw(t, "episodes")...))
}

func nicPolicyStep(t *rapid.T) step {
	name, s := oneOf(t, "policy", eniPolicies...), eniSpec{oneOf(t, "count", 2, 4, 3, 1, 4, tooMany, 0), rarely(t, "dryRun")}
	return cloudStep(func(c *cloud) { c.applyPolicy(name, s) }, "%s is set to %+v", name, s)
}

func cloudEvent(t *rapid.T) step {
	name := oneOf(t, "node", nodeNames...)
	switch oneOf(t, "sort", "edit", "launch", "edit", "delete", "rename", "leader", "leader", "detach", "register", "cni", "curse", "write") {
	case "edit":
		return nicPolicyStep(t)
	case "delete":
		policy := oneOf(t, "policy", eniPolicies...)
		return cloudStep(func(c *cloud) { c.deletePolicy(policy) }, "%s is deleted", policy)
	case "rename":
		return cloudStep(func(c *cloud) {
			if s, exists := c.policies["x"]; exists {
				c.applyPolicy("y", s)
				c.deletePolicy("x")
			}
		}, "x is renamed to y")
	case "launch":
		return cloudStep(func(c *cloud) { c.launch(c.nodes[name]) }, "a new instance replaces %s", name)
	case "register":
		return cloudStep(func(c *cloud) { c.reregister(c.nodes[name]) }, "%s registers again", name)
	case "leader":
		return oneOf(t, "change", leader.ends(t), leader.starts(), standby.starts(), leader.step(func(w *world, r *replica) {
			r.cutOffUntil = w.stall(20 * time.Second)
		}, "cannot reach the API server for 20s"))
	case "detach":
		return cloudStep(func(c *cloud) { c.detachByHand(name) }, "someone detaches one of our ENIs from %s", name)
	case "cni":
		device := oneOf(t, "device", 1, 14)
		return cloudStep(func(c *cloud) { c.attachTheirs(name, device) }, "the CNI attaches an ENI to %s at %d", name, device)
	case "curse":
		return cloudStep(func(c *cloud) { c.cursed = c.instances[name].ID }, "every attachment to %s hangs", name)
	default:
		return trap{oneOf(t, "fault", conflict, failed, landsUnheard, crashesAfter), writes, 0}.step()
	}
}

func ambushStep(t *rapid.T) step {
	action := oneOf(t, "action", ec2fake.AttachNetworkInterface, ec2fake.CreateNetworkInterface, ec2fake.ModifyNetworkInterfaceAttribute, ec2fake.DescribeInstances)
	what := oneOf(t, "ambush", "loses its reply", "is the last before a crash", "hangs", "is throttled", "fails", "meets a termination")
	spring := func(c *cloud, call ec2fake.Call) ec2fake.Fault {
		c.logf("  %s %s", action, what)
		if what == "is the last before a crash" {
			c.crash(c.replicas[c.leader()])
		} else if instance := call.Params.Get("InstanceId"); what == "meets a termination" && instance != "" {
			c.terminate(instance)
		}
		return map[string]ec2fake.Fault{
			"loses its reply": ec2fake.LoseReply, "hangs": ec2fake.HangReply, "is throttled": ec2fake.Throttle, "fails": ec2fake.FailInternally,
		}[what]
	}
	return cloudStep(func(c *cloud) { c.ambushes = append(c.ambushes, ambush{action, spring}) }, "the next %s %s", action, what)
}

func (c *cloud) detachByHand(name string) {
	attached := c.ec2.AttachedTo(c.instances[name].ID)
	if i := slices.IndexFunc(attached, c.isOurs); i >= 0 {
		c.ec2.Detach(attached[i].ID)
		delete(c.attached, attached[i].ID)
	}
}

func (c *cloud) attachTheirs(name string, device int) {
	n, instance := must(c.ec2.Create(ec2fake.Interface{SubnetID: c.subnets["x"]})), c.instances[name].ID
	_ = c.ec2.Attach(n.ID, instance, 0, device) // If the index is taken, the ENI stays unattached.
	all := c.ec2.Interfaces()
	c.theirs[n.ID] = all[slices.IndexFunc(all, func(each ec2fake.Interface) bool { return each.ID == n.ID })]
}
