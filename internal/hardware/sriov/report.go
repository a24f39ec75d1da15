package sriov

import (
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
)

// This file converts between a State and the form in which a provisioner reports it. A report has one entry for all the
// virtual functions that Compare would treat alike, because the planner keeps the reports of a whole fleet.

// These are the limits of a report, from adapter.proto.
const (
	maxGroups     = 64
	maxInterfaces = 16
)

// maxFunctions is more virtual functions than an adapter has. It bounds what a report can make the planner allocate.
const maxFunctions = 4096

// Report returns the state as it is reported, without its Drivers, which are the same for every adapter.
func (s State) Report() *pb.Adapter {
	adapter := &pb.Adapter{PciAddress: s.PF.Address, Physical: s.PF.report(), TotalVfs: int32(s.TotalVFs), NumVfs: int32(s.NumVFs), Iommu: s.IOMMU, CannotProbe: s.CannotProbe}
	if s.Unfinished != nil {
		adapter.Unfinished = s.Unfinished.Config()
	}
	var firsts []Function
	for _, f := range s.VFs {
		i := slices.IndexFunc(firsts, f.isLike)
		if i < 0 && len(firsts) < maxGroups {
			firsts, adapter.Virtual = append(firsts, f), append(adapter.Virtual, f.report())
			continue
		}
		if i < 0 {
			// Apply reads the adapter itself before it writes, so a function that is reported as another does no harm.
			i = maxGroups - 1
		}
		adapter.Virtual[i].Count++
	}
	return adapter
}

func (f Function) isLike(other Function) bool {
	sameUse := f.Use == nil && other.Use == nil || f.Use != nil && other.usedAs(f.Use.Kind)
	return f.Driver == other.Driver && sameUse && slices.EqualFunc(f.Interfaces, other.Interfaces, func(a, b Interface) bool {
		return a.MTU == b.MTU && a.MinMTU == b.MinMTU && a.MaxMTU == b.MaxMTU
	})
}

func (f Function) report() *pb.FunctionGroup {
	group := &pb.FunctionGroup{Count: 1, PciAddress: f.Address, Driver: printable(f.Driver)}
	for _, i := range f.Interfaces[:min(len(f.Interfaces), maxInterfaces)] {
		group.Interfaces = append(group.Interfaces, &pb.FunctionInterface{Name: printable(i.Name), Mtu: int32(i.MTU), MinMtu: int32(i.MinMTU), MaxMtu: int32(i.MaxMTU)})
	}
	if f.Use != nil {
		group.Use, group.UsePhrase = string(f.Use.Kind), f.Use.Phrase
	}
	return group
}

// StateOf is the reverse of Report. Every function of a group gets the address of the group's first.
func StateOf(adapter *pb.Adapter, drivers []string) State {
	state := State{
		PF: functionOf(adapter.GetPhysical()), TotalVFs: int(adapter.GetTotalVfs()), NumVFs: int(adapter.GetNumVfs()), IOMMU: adapter.GetIommu(), Drivers: drivers,
		CannotProbe: adapter.GetCannotProbe(),
	}
	if adapter.GetUnfinished() != nil {
		state.Unfinished = new(WantOf(adapter.GetUnfinished()))
	}
	for _, group := range adapter.GetVirtual() {
		count := min(max(int(group.GetCount()), 0), maxFunctions-len(state.VFs))
		state.VFs = append(state.VFs, slices.Repeat([]Function{functionOf(group)}, count)...)
	}
	return state
}

func functionOf(group *pb.FunctionGroup) Function {
	f := Function{Address: group.GetPciAddress(), Driver: group.GetDriver()}
	for _, i := range group.GetInterfaces() {
		f.Interfaces = append(f.Interfaces, Interface{Name: i.GetName(), MTU: int(i.GetMtu()), MinMTU: int(i.GetMinMtu()), MaxMTU: int(i.GetMaxMtu())})
	}
	if group.GetUse() != "" {
		f.Use = &Use{Kind: UseKind(group.GetUse()), Phrase: group.GetUsePhrase()}
	}
	return f
}

// Config returns the Want as it is sent.
func (w Want) Config() *pb.AdapterConfig {
	return &pb.AdapterConfig{NumVfs: int32(w.NumVFs), Mtu: int32(w.MTU), Driver: w.Driver}
}

// WantOf is the reverse of Want.Config.
func WantOf(config *pb.AdapterConfig) Want {
	return Want{NumVFs: int(config.GetNumVfs()), MTU: int(config.GetMtu()), Driver: config.GetDriver()}
}

// Report returns the problem as it is reported.
func (p *Problem) Report() *pb.AdapterProblem {
	return &pb.AdapterProblem{Reason: string(p.Reason), Message: p.Message}
}
