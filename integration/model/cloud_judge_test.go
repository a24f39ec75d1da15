package model

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodemuster/nodemuster/internal/cloud/ec2fake"
	"github.com/nodemuster/nodemuster/internal/cloud/eni"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func isWrite(call ec2fake.Call) bool { return !strings.HasPrefix(call.Action, "Describe") }

func (c *cloud) isOurs(n ec2fake.Interface) bool { return n.Tags[eni.TagCluster] == c.clusterID }

// judgeAccount checks what must hold at every moment.
func (c *cloud) judgeAccount() {
	now, inSubnet := map[string]ec2fake.Interface{}, map[[2]string]int{}
	for _, n := range c.ec2.Interfaces() {
		if now[n.ID] = n; !c.isOurs(n) {
			continue
		}
		if !c.enforced[n.Tags[eni.TagPolicy]] {
			c.failf("%s was created for a dry run, or for a count that cannot fit", n.ID)
		}
		if n.Attachment.ID == "" {
			continue
		}
		place := [2]string{n.Attachment.InstanceID, n.SubnetID}
		if inSubnet[place]++; inSubnet[place] > c.most[n.SubnetID] {
			c.failf("%s has more ENIs in %s than any policy asked for", place[0], place[1])
		}
		c.attached[n.ID] = n.Attachment
	}
	for id, was := range c.attached {
		if now[id].Attachment.ID != was.ID {
			c.failf("%s was detached", id)
		}
	}
	for id, was := range c.theirs {
		if !reflect.DeepEqual(now[id], was) {
			c.failf("%s is another's, and was changed", id)
		}
	}
}

func recordedENIs(node *object) []ownership.ENI {
	var record ownership.Record
	_ = json.Unmarshal([]byte(node.GetAnnotations()[ownership.RecordAnnotation]), &record)
	return record.NICs.ENIs
}

// judgeRecord lets a Node list only ENIs that were created for its own instance.
func (c *cloud) judgeRecord(node *object) {
	all := c.ec2.Interfaces()
	for _, listed := range recordedENIs(node) {
		i := slices.IndexFunc(all, func(n ec2fake.Interface) bool { return n.ID == listed.ID })
		if i >= 0 && (!c.isOurs(all[i]) || all[i].Tags[eni.TagInstance] != c.instances[node.GetName()].ID || all[i].MAC != listed.MAC) {
			c.failf("the record of %s lists %s, which is not its own", node.GetName(), listed.ID)
		}
	}
}

// judgeFinished checks that a node has, and has recorded, what each policy asks for.
func (c *cloud) judgeFinished(name string) {
	attached := slices.DeleteFunc(c.ec2.AttachedTo(c.instances[name].ID), func(n ec2fake.Interface) bool { return !c.isOurs(n) })
	for policy, s := range c.policies {
		var own, recorded []string
		hasRival := false
		for _, n := range attached {
			if n.Tags[eni.TagPolicy] == policy {
				own = append(own, n.ID)
			} else if _, exists := c.policies[n.Tags[eni.TagPolicy]]; !exists || n.SubnetID == c.subnets[policy] {
				hasRival = true
			}
		}
		for other, o := range c.policies {
			// A policy that can never attach still comes first if it is the older.
			hasRival = hasRival || other != policy && c.subnets[other] == c.subnets[policy] && o == eniSpec{count: tooMany}
		}
		for _, listed := range recordedENIs(c.objects["nodes"][name]) {
			if listed.Policy == policy {
				recorded = append(recorded, listed.ID)
			}
		}
		switch {
		case s.dryRun || s.count == tooMany || hasRival:
		case len(own) < s.count:
			c.failf("%s has %d of the %d ENIs of %s", name, len(own), s.count, policy)
		case len(recorded) < s.count || !sets.New(own...).HasAll(recorded...):
			// A surplus ENI that EC2 was slow to show is recorded only at the next routine check.
			c.failf("%s has the ENIs %v of %s, and records %v", name, own, policy, recorded)
		}
	}
}

// finish heals everything, the cursed instance last, and expects no trace of the faults.
func (c *cloud) finish() {
	c.logf("everything heals, except a cursed instance")
	c.ambushes, c.traps = nil, nil
	if !slices.ContainsFunc(c.replicas[:], (*replica).alive) {
		c.start(0)
	}
	c.run(3 * time.Minute)
	for name, instance := range c.instances {
		if c.isRunning(name) && instance.ID != c.cursed {
			c.judgeFinished(name)
		}
	}

	c.logf("the curse ends, and two sweeps pass")
	c.cursed = ""
	c.run(11 * time.Minute)
	for name := range c.instances {
		if c.isRunning(name) {
			c.judgeFinished(name)
		}
	}
	for _, n := range c.ec2.Interfaces() {
		if c.isOurs(n) && !n.Attachment.DeleteOnTermination {
			c.failf("%s is leaked, or will be with its instance: %+v", n.ID, n)
		}
	}
	for _, call := range c.ec2.Calls() {
		if call.Code == "InvalidAction" {
			c.failf("%s is none of our business", call.Action)
		}
	}
}
