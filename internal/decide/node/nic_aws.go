package node

import (
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// ReasonUnavailable is the reason in an EniResult when EC2 or the executor did not answer.
const ReasonUnavailable = "Unavailable"

// ENIWork asks for one policy's ENIs on one node to be attached, or to be checked.
type ENIWork struct {
	Action *pb.EniAction
	// Satisfied is set if the node is known to have as many as the action asks for. It can then wait for other nodes.
	Satisfied bool
	// Unseen counts the recorded ENIs that the probe does not show. Someone may have detached them.
	Unseen int
}

// ENIAnswer is the executor's latest result for an action. Only the leader has these. The other planners, and the next
// leader, go by the Node's record.
type ENIAnswer struct {
	Action *pb.EniAction
	Result *pb.EniResult
}

// awsPolicy is the Logic of a NICPolicy that has `aws`.
type awsPolicy struct{ v1alpha1.ENIs }

// maxProviderID is the limit of an EniAction. A node chooses its own id, and the executor would refuse the whole batch.
const maxProviderID = 1024

func (a *awsPolicy) Evaluate(e *Evaluation, p *Proposal) {
	providerID := e.Node.GetProviderId()
	if providerID == "" {
		p.freeze(Unknown, "", "the Node has no provider id yet")
		return
	}
	if ownership.Provider(providerID) != "aws" || len(providerID) > maxProviderID {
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
	var unseen []string
	for _, eni := range e.hardware.ENIs {
		if eni.Policy != p.Rule.Name {
			continue
		}
		if !e.hasVanished(eni) {
			attached++
		}
		if e.isUnseen(eni) {
			unseen = append(unseen, eni.ID)
		}
	}
	if p.Rule.DryRun {
		attached = max(attached, len(result.GetAttached())) // What a dry run finds is not recorded.
	}
	p.Matches, p.Message = attached > 0, fmt.Sprintf("%d of %d ENIs are attached", attached, want)
	if attached < want && result.GetReason() == ReasonUnavailable {
		p.Message = fmt.Sprintf("%d of %d ENIs are known to be attached", attached, want) // The record may have been lost.
	}
	if work.Satisfied, p.NIC.Surplus = attached >= want, attached > want; p.NIC.Surplus {
		p.Message = fmt.Sprintf("%d ENIs are attached, which is %d more than count; none is ever detached", attached, attached-want)
	}
	if work.Unseen = len(unseen); work.Unseen > 0 {
		p.Message += ", and the probe does not see " + joinSome(unseen, maxDevicesNamed, ", ")
	}

	// A cluster that was restored from a backup has Nodes whose instances still serve the first cluster.
	if e.Node.condition(string(corev1.NodeReady)).GetStatus() == string(corev1.ConditionUnknown) {
		if !work.Satisfied {
			p.escalate(Unknown, "", p.Message+", and none is added while the kubelet is silent")
		}
		return
	}
	switch rival := a.rival(e); {
	case work.Satisfied:
	case rival != "" && attached+work.Unseen == 0:
		// EC2 is still asked which ENIs the policy has, in case the record has been lost.
		work.Action.Count, work.Satisfied, result = 0, true, nil
		p.escalate(Failed, ReasonConflict, fmt.Sprintf("%s: %s, and a second set could never be detached", p.Message, rival))
	default:
		e.noteNICChange(p, "ENIs", strconv.Itoa(attached), strconv.Itoa(want), p.Message)
	}
	e.decision.NICs.ENIs = append(e.decision.NICs.ENIs, work)
	switch {
	case result.GetReason() == "":
	case work.Satisfied && (result.GetReason() == ReasonUnavailable || result.GetRetryAfter() != nil):
		// A check that could not be made says nothing against a node that has its ENIs.
	case result.GetRetryAfter() == nil:
		p.escalate(Failed, result.GetReason(), p.Message+": "+result.GetMessage())
	default:
		p.Message += ": " + result.GetMessage()
	}
}

// rival says which other policy has ENIs that this one would duplicate, or is older and about to attach some. It
// returns "" if there is none. Renaming a policy makes such a pair. The executor checks the subnet too, against EC2,
// which may be some seconds behind.
func (a *awsPolicy) rival(e *Evaluation) string {
	for _, eni := range e.hardware.ENIs {
		if gone := e.hasVanished(eni) || e.isUnseen(eni) && e.isOrphan(eni); !gone && a.duplicates(e, eni) {
			return "the node's ENIs belong to " + ownership.RuleID(v1alpha1.KindNICPolicy, eni.Policy)
		}
	}
	for _, older := range e.decision.NICs.ENIs {
		if action := older.Action; !older.Satisfied && !action.GetDryRun() && action.GetSubnetId() == a.SubnetID {
			return ownership.RuleID(v1alpha1.KindNICPolicy, action.GetPolicy()) + " is older and uses the same subnet"
		}
	}
	return ""
}

// duplicates reports whether the policy may be the one that attached an ENI, under a new name. The ENI's own subnet
// does not settle that, because its policy's subnet may have been edited since, and that of a deleted policy is not known.
func (a *awsPolicy) duplicates(e *Evaluation, eni ownership.ENI) bool {
	owner := e.rules.Get(ownership.RuleID(v1alpha1.KindNICPolicy, eni.Policy))
	if owner == nil || eni.SubnetID == a.SubnetID {
		return true
	}
	spec, isAWS := owner.logic.(*awsPolicy)
	return isAWS && spec.SubnetID == a.SubnetID
}
