package node

import (
	"errors"
	"slices"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func init() { Register(v1alpha1.KindNICPolicy, StageNICs, CompileNICPolicy) }

// NICWork is what NICPolicies call for on a node, besides its patch.
type NICWork struct {
	// Changes describes, for a person, each change to a device that the enforcing policies still have to make.
	Changes []*pb.Change
	// Removals are those of them that take functions away from pods, by lowering the count or changing the driver.
	Removals []*pb.Change
	// Adapters are the changes that the provisioner may start now, provided that the Node is as the decision saw it.
	Adapters []*pb.AdapterChange
	// ENIs has an entry for each AWS policy that selects the node, even if it has all of its ENIs.
	ENIs []ENIWork
}

// NICVerdict is the part of a Verdict that only a NICPolicy has.
type NICVerdict struct {
	// Proved is set if the node's record says that the policy's present spec has worked there.
	Proved bool
	// IdleWaiting is set if the node waits for a slot, and could start at once because its functions are not in use.
	IdleWaiting bool
	// Surplus is set if the node has more of the policy's ENIs than its count.
	Surplus bool
}

// Progress is what a decision on one node needs to know of a NICPolicy's rollout on the others.
type Progress struct {
	// Proved is set once the present spec has worked on some node.
	Proved bool
	// IdleWaiting is set while some node is waiting that could start at once.
	IdleWaiting bool
}

func (f *Facts) progressOf(rule *Rule) Progress {
	if f.progress == nil || rule.DryRun {
		return Progress{Proved: true}
	}
	return f.progress(rule)
}

// CompileNICPolicy compiles a NICPolicy. If the spec is invalid, the Rule that it returns has Err set.
func CompileNICPolicy(object *v1alpha1.NICPolicy, allowed ownership.AllowedDomains) *Rule {
	spec := object.Spec
	r := NewRule(v1alpha1.KindNICPolicy, &object.ObjectMeta, spec.NodeRuleSpec, nil)
	r.MaxUnavailable = r.compileLimit("maxUnavailable", spec.MaxUnavailable, defaultMaxReconfiguring)
	switch {
	case (spec.SRIOV == nil) == (spec.AWS == nil):
		r.reject("sriov", errors.New("set exactly one of sriov and aws"))
	case spec.SRIOV != nil:
		r.logic = r.compileSRIOV(spec, allowed)
	default:
		r.logic = &awsPolicy{*spec.AWS}
	}
	return r
}

// AllChanges returns the changes to the Node and those to its devices, for a person to read.
func (d *Decision) AllChanges() []*pb.Change {
	return append(slices.Clip(d.Changes), d.NICs.Changes...)
}

// noteNICChange adds to NICWork.Changes, and marks the rule's verdict as pending.
func (e *Evaluation) noteNICChange(p *Proposal, key, from, to, reason string) {
	p.escalate(Pending, "", reason)
	if !p.Rule.DryRun {
		change := &pb.Change{Field: pb.Field_FIELD_NIC, Key: key, From: &from, To: &to, Rule: p.Rule.ID, Reason: reason}
		e.decision.NICs.Changes = append(e.decision.NICs.Changes, change)
	}
}
