package node

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// An SR-IOV policy is decided in three steps. Each policy selects its adapters, in this file. Each adapter is then given
// to one policy (nic_sriov_claims.go), which compares it with its spec (nic_sriov_adapter.go) and asks for a slot and a
// taint if it needs them (nic_sriov_rollout.go).
//
// The provisioner is asked for a change only once the Node's record allows it. So whichever planner leads, an adapter is
// listed as ours, and the node has its slot and its taint, before anything is written to the device.

// AdapterReportTTL is how long a provisioner's report stays valid after it was last confirmed. It is shorter than a
// probe's, because a node that dies just before it gets a slot would keep that slot until it came back.
const AdapterReportTTL = 2 * time.Minute

// AdapterFacts is the last report of a node's provisioner.
type AdapterFacts struct {
	// Report is nil if no provisioner is connected. At is when the provisioner last confirmed it.
	Report *pb.AdapterReport
	At     time.Time
	// ChangingSince is when the provisioner started a change that is still under way. It is zero if there is none.
	ChangingSince time.Time
}

// Current returns the report, or nil if it has expired.
func (a AdapterFacts) Current(now time.Time) *pb.AdapterReport {
	if now.Sub(a.At) >= AdapterReportTTL {
		return nil
	}
	return a.Report
}

// sriovPolicy is the Logic of a NICPolicy that has `sriov`.
type sriovPolicy struct {
	selectExpr               *expr.Program
	want                     sriov.Want
	includePrimary, takeOver bool
	// digest covers what says which devices are changed, and how. It leaves out maxUnavailable and dryRun, so that
	// changing those does not start the rollout again.
	digest string
}

var reconfiguringTaint = ownership.Key{Field: pb.Field_FIELD_TAINT, Name: ownership.TaintID(ownership.ReconfiguringTaint, string(corev1.TaintEffectNoSchedule))}

func (r *Rule) compileSRIOV(spec v1alpha1.NICPolicySpec, allowed ownership.AllowedDomains) *sriovPolicy {
	given := spec.SRIOV
	logic := &sriovPolicy{includePrimary: given.IncludePrimary, takeOver: given.TakeOver}
	if given.NumVFs > 0 {
		logic.want = sriov.Want{NumVFs: int(given.NumVFs), MTU: int(given.MTU), Driver: given.Driver}
	}
	if logic.selectExpr = r.compile("sriov.select", given.Select, expr.DeviceScope, expr.Bool); logic.selectExpr == nil {
		r.reject("sriov.select", errors.New("an expression is required"))
	}
	r.Declare("sriov", reconfiguringTaint, allowed)
	r.readsHardware, r.readsDevices = true, true
	text, _ := json.Marshal(v1alpha1.NICPolicySpec{NodeRuleSpec: v1alpha1.NodeRuleSpec{NodeSelector: spec.NodeSelector}, SRIOV: given})
	logic.digest = ownership.Digest(string(text))
	return logic
}

// ConfiguresAdapters reports whether the rule is a NICPolicy that has `sriov`.
func (r *Rule) ConfiguresAdapters() bool {
	_, is := r.logic.(*sriovPolicy)
	return is
}

// Evaluate selects the policy's adapters.
func (s *sriovPolicy) Evaluate(e *Evaluation, p *Proposal) {
	if !e.hardwareKnown() {
		p.freeze(Unknown, "", e.hardware.Unknown)
		return
	}
	if e.offerFeatures(nil); p.Rule.readsFeatures && e.features.unknown != "" {
		p.freeze(Unknown, "", e.features.unknown)
		return
	}
	matching, err := s.selectExpr.SelectPhysicalNICs(&e.input)
	if err != nil {
		e.freezeOn(p, "sriov.select", err)
		return
	}
	var incapable []*pb.Device
	p.Message = "`select` is true for no physical function"
	for _, i := range matching {
		switch device := e.Machine.Devices[i]; {
		case !s.includePrimary && device.GetNic().GetPrimary():
			p.Message = "`select` is true only for the primary NIC, which is left alone without includePrimary"
		case !s.includePrimary && slices.Contains(device.GetUnknown(), machine.FieldPrimary):
			p.freeze(Unknown, "", "the probe cannot tell whether "+device.GetPciAddress()+" is the primary NIC")
			return
		case device.GetNic().TotalVfs == nil:
			incapable = append(incapable, device)
		default:
			p.adapters = append(p.adapters, device.GetPciAddress())
		}
	}
	// A change can itself make `select` false, as when that reads a link's speed and the link goes down. And after an edit,
	// the taint must stay until a change that is under way has ended.
	for _, adapter := range e.before.NICs.Adapters {
		underWay := e.reportedAdapter(adapter.Address).GetProblem().GetReason() == string(sriov.Busy)
		if adapter.Changing && adapter.Policy == p.Rule.Name && (s.hasSlot(e, p.Rule) || underWay) && !slices.Contains(p.adapters, adapter.Address) {
			p.adapters = append(p.adapters, adapter.Address)
		}
	}
	p.Matches = len(p.adapters) > 0
	s.reportIncapable(e, p, incapable)
}

// hasSlot reports whether the Node's record gives it a slot for the policy's present spec.
func (s *sriovPolicy) hasSlot(e *Evaluation, rule *Rule) bool {
	return e.before.Rules[rule.ID].Gate.Rollout.Slot == s.digest
}

// leftDuringChange reports whether a node that has an SR-IOV policy's slot fails its selector only on labels that come
// from hardware. The change itself may have taken those away, so the policy goes on selecting the node.
func (e *Evaluation) leftDuringChange(rule *Rule) bool {
	policy, isSRIOV := rule.logic.(*sriovPolicy)
	return isSRIOV && policy.hasSlot(e, rule) && !slices.ContainsFunc(rule.selector, func(requirement labels.Requirement) bool {
		return !requirement.Matches(e.labels) && !e.rules.hardwareLabels[requirement.Key()]
	})
}

// reportIncapable fails the policy if it selects a NIC without SR-IOV that the operator is likely to have meant. A
// vendor's id often also matches a management NIC of another model, and that one is passed over.
func (s *sriovPolicy) reportIncapable(e *Evaluation, p *Proposal, incapable []*pb.Device) {
	for _, device := range incapable {
		sameModel := func(address string) bool { return machine.Model(e.Machine.Device(address)) == machine.Model(device) }
		if s.want.NumVFs > 0 && (len(p.adapters) == 0 || slices.ContainsFunc(p.adapters, sameModel)) {
			p.escalate(Failed, string(sriov.NotSupported), device.GetPciAddress()+": the device has no SR-IOV, or its firmware has turned that off")
		}
	}
}

// whyAdaptersUnknown explains why the provisioner's report cannot be used. It returns "" if it can.
func (e *Evaluation) whyAdaptersUnknown() string {
	switch {
	case e.Adapters.Report == nil:
		return "no provisioner is connected; the chart's provisioner.enabled and provisioner.nodeSelector say where one runs"
	case e.Adapters.Current(e.now) == nil:
		return "the provisioner has been silent for 2 minutes"
	default:
		return ""
	}
}

// reportedAdapter returns what the provisioner says of an adapter, or nil if that is not known.
func (e *Evaluation) reportedAdapter(address string) *pb.Adapter {
	adapters := e.Adapters.Current(e.now).GetAdapters()
	if i := slices.IndexFunc(adapters, func(a *pb.Adapter) bool { return a.GetPciAddress() == address }); i >= 0 {
		return adapters[i]
	}
	return nil
}
