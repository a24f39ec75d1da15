package node

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// configureAdapters gives each selected adapter to one policy, decides what each policy does on the node, and lists in
// the next record the adapters that are ours.
func (e *Evaluation) configureAdapters(proposals []*Proposal) {
	e.claims = e.claimsOfOwners(proposals)
	for _, adapter := range e.before.NICs.Adapters {
		claimed := e.claims[adapter.Address] != ""
		if !claimed && adapter.Changing && e.isSound(adapter.Address) {
			// The policy let go during a change. If that went through, the new functions are ours too.
			if adapter.Changing = false; int(e.reportedAdapter(adapter.Address).GetNumVfs()) != adapter.NumVFs {
				adapter.Want = sriov.Want{}
			}
		}
		if claimed || adapter.Changing || !e.isNoLongerOurs(adapter) {
			e.adapters = append(e.adapters, adapter)
		}
	}
	for _, p := range proposals {
		policy, isSRIOV := p.Rule.logic.(*sriovPolicy)
		if !isSRIOV {
			continue
		}
		var own []string
		for _, address := range p.adapters {
			if other := e.claims[address]; other != "" && other != p.Rule.ID {
				p.escalate(Failed, ReasonConflict, fmt.Sprintf("%s belongs to %s", address, other))
				continue
			}
			if own = append(own, address); !p.Rule.DryRun && !p.undecided {
				e.claims = withEntry(e.claims, address, p.Rule.ID)
			}
		}
		policy.rollOut(e, p, own)
	}
	slices.SortFunc(e.adapters, func(a, b ownership.Adapter) int { return strings.Compare(a.Address, b.Address) })
}

// claimsOfOwners returns, by address, the ID of each policy that keeps an adapter which it has configured. It does so for
// as long as it selects the adapter or cannot tell. Otherwise a typo in one policy would let another change its devices.
func (e *Evaluation) claimsOfOwners(proposals []*Proposal) (claims map[string]string) {
	for _, adapter := range e.before.NICs.Adapters {
		id := ownership.RuleID(v1alpha1.KindNICPolicy, adapter.Policy)
		keepsIt := func(p *Proposal) bool {
			return p.Rule.ID == id && (p.undecided || p.Rule.DryRun || slices.Contains(p.adapters, adapter.Address))
		}
		if rule := e.rules.Get(id); rule != nil && rule.badSelector || rule == nil && e.rules.mayExist(id) || slices.ContainsFunc(proposals, keepsIt) {
			claims = withEntry(claims, adapter.Address, id)
		}
	}
	return claims
}

// isNoLongerOurs reports whether to drop an adapter that no policy claims from the record. It stays ours for as long as
// it has the functions that we created, so that a policy which is renamed or restored needs no takeOver.
func (e *Evaluation) isNoLongerOurs(adapter ownership.Adapter) bool {
	if !e.hardwareKnown() {
		return false
	}
	reported := e.reportedAdapter(adapter.Address)
	if reported == nil || reported.GetProblem() != nil {
		return e.Machine.Device(adapter.Address) == nil
	}
	count := int(reported.GetNumVfs())
	return count == 0 || adapter.NumVFs > 0 && count != adapter.NumVFs && !isUnsettled(reported)
}

// isUnsettled reports whether one of our changes to an adapter is under way, has failed or was interrupted.
func isUnsettled(adapter *pb.Adapter) bool {
	return adapter.GetProblem() != nil || adapter.GetFailure() != nil || adapter.GetUnfinished() != nil
}

// isSound reports whether an adapter is known not to be unsettled, or to have left the machine.
func (e *Evaluation) isSound(address string) bool {
	if reported := e.reportedAdapter(address); reported != nil {
		return !isUnsettled(reported)
	}
	return e.hardwareKnown() && e.Machine.Device(address) == nil
}

// recordAdapter puts an adapter in the next record, in place of any earlier entry.
func (e *Evaluation) recordAdapter(adapter ownership.Adapter) {
	e.forgetAdapter(adapter.Address)
	e.adapters = append(e.adapters, adapter)
}

func (e *Evaluation) forgetAdapter(address string) {
	e.adapters = slices.DeleteFunc(e.adapters, func(adapter ownership.Adapter) bool { return adapter.Address == address })
}
