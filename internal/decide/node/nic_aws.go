package node

import (
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// ENIWork asks for one policy's ENIs on one node to be attached, or to be checked.
type ENIWork struct {
	Action *pb.EniAction
	// Satisfied is set if the node is known to have enough. Checking that can then wait for other nodes.
	Satisfied bool
	// Vanished counts the ENIs that the probe has seen and now does not, as when someone has detached them.
	Vanished int
}

// ENIAnswer is the executor's latest result for an action. Only the leader has these. The other planners, and the next
// leader, go by the Node's record.
type ENIAnswer struct {
	Action *pb.EniAction
	Result *pb.EniResult
}

// awsPolicy is the Logic of a NICPolicy that has `aws`.
type awsPolicy struct{ v1alpha1.ENIs }

func (a *awsPolicy) Evaluate(e *Evaluation, p *Proposal) {
	providerID := e.Node.GetProviderId()
	if providerID == "" {
		p.freeze(Unknown, "", "the Node has no provider id yet")
		return
	}
	if ownership.Provider(providerID) != "aws" {
		p.freeze(Failed, ReasonNotOnAWS, fmt.Sprintf("its provider id is %.100q; narrow the policy's nodeSelector", providerID))
		return
	}
	work := ENIWork{Action: &pb.EniAction{
		ProviderId: providerID, Policy: p.Rule.Name, Count: a.Count, SubnetId: a.SubnetID, SecurityGroupIds: a.SecurityGroupIDs, DryRun: p.Rule.DryRun,
	}}
	var result *pb.EniResult
	if i := slices.IndexFunc(e.ENIAnswers, func(answer ENIAnswer) bool { return proto.Equal(answer.Action, work.Action) }); i >= 0 {
		result = e.ENIAnswers[i].Result
	}
	attached, want := 0, int(a.Count)
	for _, eni := range e.hardware.ENIs {
		if eni.Policy == p.Rule.Name {
			if attached++; e.hasVanished(eni) {
				work.Vanished++
			}
		}
	}
	if p.Rule.DryRun {
		attached = max(attached, len(result.GetAttached())) // What a dry run finds is not recorded.
	}
	p.Matches, p.Message = attached > 0, fmt.Sprintf("%d of %d ENIs are attached", attached, want)
	if work.Satisfied, p.NIC.Surplus = attached >= want, attached > want; p.NIC.Surplus {
		p.Message = fmt.Sprintf("%d ENIs are attached, which is %d more than count; none is ever detached", attached, attached-want)
	}
	e.decision.NICs.ENIs = append(e.decision.NICs.ENIs, work)
	if !work.Satisfied {
		e.noteNICChange(p, "ENIs", strconv.Itoa(attached), strconv.Itoa(want), p.Message+e.otherENIs(p.Rule))
	}
	switch {
	case result.GetReason() == "":
	case result.GetRetryAfter() == nil:
		p.escalate(Failed, result.GetReason(), p.Message+": "+result.GetMessage())
	default:
		p.Message += ": " + result.GetMessage()
	}
}

// otherENIs mentions ENIs that the node has under another policy's name, because renaming a policy attaches a second set.
func (e *Evaluation) otherENIs(rule *Rule) string {
	for _, eni := range e.hardware.ENIs {
		if eni.Policy != rule.Name {
			return fmt.Sprintf("; those that %s attached do not count", ownership.RuleID(v1alpha1.KindNICPolicy, eni.Policy))
		}
	}
	return ""
}
