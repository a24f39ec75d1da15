package node

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// withENIs adds the ENIs that NICPolicies have attached to a node's hardware, so that expressions see their addresses.
func (f *Facts) withENIs(h Hardware, recorded []ownership.ENI) Hardware {
	if h.ENIs = f.answeredENIs(recorded); len(h.ENIs) == 0 || h.Machine == nil {
		return h
	}
	var visible []machine.AttachedNIC
	for i := range h.ENIs {
		eni := &h.ENIs[i]
		// The host cannot see the MAC of a NIC that a pod has taken. That NIC is still where it was last seen.
		if at := h.Machine.FindMAC(eni.MAC); at != "" {
			eni.PCIAddress = at
		} else if nic := h.Machine.Device(eni.PCIAddress).GetNic(); nic == nil || len(nic.GetInterfaces()) > 0 {
			continue
		}
		visible = append(visible, machine.AttachedNIC{PCIAddress: eni.PCIAddress, Policy: eni.Policy, MAC: eni.MAC, Address: eni.Address.String()})
	}
	h.Machine = h.Machine.WithAttachedNICs(visible)
	return h
}

// answeredENIs returns the recorded ENIs, brought up to date by the executor's results. A result that reports an error
// may be incomplete, so it only adds to the list.
func (f *Facts) answeredENIs(recorded []ownership.ENI) []ownership.ENI {
	enis := slices.Clone(recorded)
	for _, answer := range f.ENIAnswers {
		if answer.Action.GetDryRun() || answer.Action.GetProviderId() != f.Node.GetProviderId() {
			continue
		}
		policy := answer.Action.GetPolicy()
		if answer.Result.GetReason() == "" {
			enis = slices.DeleteFunc(enis, func(eni ownership.ENI) bool { return eni.Policy == policy })
		}
		for _, attached := range answer.Result.GetAttached() {
			hasID := func(eni ownership.ENI) bool { return eni.ID == attached.GetId() }
			address, err := netip.ParsePrefix(attached.GetAddress())
			if err != nil {
				continue
			}
			eni := ownership.ENI{ID: attached.GetId(), Policy: policy, MAC: attached.GetMac(), Address: address, SubnetID: answer.Action.GetSubnetId()}
			if i := slices.IndexFunc(recorded, hasID); i >= 0 {
				eni.PCIAddress, eni.SubnetID = recorded[i].PCIAddress, recorded[i].SubnetID
			}
			// The ENI may be recorded under another policy, if someone has changed its tag.
			enis = append(slices.DeleteFunc(enis, hasID), eni)
		}
	}
	slices.SortFunc(enis, func(a, b ownership.ENI) int { return cmp.Compare(a.ID, b.ID) })
	return enis
}

// hasVanished reports whether the probe once saw an ENI, and now does not.
func (e *Evaluation) hasVanished(eni ownership.ENI) bool {
	if eni.PCIAddress == "" || !e.hardwareKnown() {
		return false
	}
	nic := e.Machine.Device(eni.PCIAddress).GetNic()
	return nic == nil || len(nic.GetInterfaces()) > 0 && e.Machine.FindMAC(eni.MAC) == ""
}

// isUnseen is like hasVanished, but is also true of an ENI that the probe has yet to see.
func (e *Evaluation) isUnseen(eni ownership.ENI) bool {
	return e.hasVanished(eni) || eni.PCIAddress == "" && e.hardwareKnown()
}

// isOrphan reports whether an ENI's policy no longer exists.
func (e *Evaluation) isOrphan(eni ownership.ENI) bool {
	return e.rules.Get(ownership.RuleID(v1alpha1.KindNICPolicy, eni.Policy)) == nil
}

// nextENIs returns the ENIs to record. Once a policy is deleted nothing asks EC2 about its ENIs, so the probe decides
// when they have gone.
func (e *Evaluation) nextENIs() []ownership.ENI {
	return slices.DeleteFunc(slices.Clone(e.hardware.ENIs), func(eni ownership.ENI) bool {
		return e.hasVanished(eni) && e.isOrphan(eni)
	})
}
