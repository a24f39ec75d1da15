package node

import (
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

// published returns the recorded devices behind a pool's keys. They may be recorded under another pool, if this one is
// taking over its keys.
func (e *Evaluation) published(rule *Rule) ownership.Pool {
	for _, key := range rule.keys {
		if published := e.before.Rules[e.owners[key]].Pool; published.Devices != nil {
			return published
		}
	}
	return e.before.Rules[rule.ID].Pool
}

// deviceSelection is the devices that a pool picks on one node. Each is given by its index in the machine.
type deviceSelection struct {
	// chosen is sorted. handedOver has the chosen devices that a pod or a userspace driver holds.
	chosen, handedOver []int
	// published is the pool's previous selection, and present has those of its devices that are still on the bus.
	published ownership.Pool
	present   map[int]publishedDevice
}

// choose selects the pool's devices. If more match than the pool wants, it prefers the NICs that were handed over,
// because they are in use, and then the other devices that are already published.
func (r *pool) choose(e *Evaluation, rule *Rule) (deviceSelection, error) {
	published := e.published(rule)
	present := e.stillPresent(published)
	if len(present) > 0 && len(published.Profiles) == 0 {
		published.AnnotationDigest = ownership.Digest(e.Node.GetAnnotations()[r.annotation.Name])
		r.inferInterfaces(e, published, present)
	}
	handedOver := e.handedOver(rule, present)
	matching, err := r.selectExpr.Select(&e.input, handedOver...)
	if err != nil {
		return deviceSelection{}, err
	}
	var inUse, kept, spare []int
	for _, i := range matching {
		switch _, isPublished := present[i]; {
		case e.Machine.Devices[i].GetNic().GetPrimary() && !r.includePrimary:
		case slices.Contains(handedOver, i):
			inUse = append(inUse, i)
		case isPublished:
			kept = append(kept, i)
		case e.isBeingSetUp(e.Machine.Devices[i]):
		default:
			spare = append(spare, i)
		}
	}
	chosen := slices.Concat(inUse, kept, spare)
	if r.count > 0 {
		chosen = chosen[:min(len(chosen), r.count)]
	}
	if slices.ContainsFunc(chosen, func(i int) bool { return r.cannotDescribe(e.Machine.Devices[i]) }) {
		return deviceSelection{}, expr.ErrUnknown
	}
	slices.Sort(chosen)
	return deviceSelection{chosen, inUse[:min(len(inUse), len(chosen))], published, present}, nil
}

// cannotDescribe reports whether the probe failed to read something that the pool needs in order to publish a device.
func (r *pool) cannotDescribe(device *pb.Device) bool {
	return slices.ContainsFunc(device.GetUnknown(), func(field string) bool {
		needed := field == machine.FieldPrimary || field == machine.FieldInterfaces || r.annotationExpr != nil
		return needed && !machine.LeftWithHandover(device, field)
	})
}

// nextPublished returns what to record for a selection. The argument list is the text of the pool's annotation, or ""
// if it has none.
func (e *Evaluation) nextPublished(from deviceSelection, list string) (next ownership.Pool) {
	for _, i := range from.chosen {
		next.Devices = append(next.Devices, e.Machine.Devices[i].GetPciAddress())
	}
	if !slices.ContainsFunc(from.chosen, func(i int) bool { return e.Machine.Devices[i].GetNic() != nil }) {
		return next // Only a NIC can be handed over, so there is no more to remember.
	}
	profiles := make([]ownership.Profile, len(from.chosen))
	for n, i := range from.chosen {
		profiles[n] = e.profile(i, from.present[i].profile)
	}
	next.SetProfiles(profiles)
	if list != "" {
		next.AnnotationDigest = ownership.Digest(list)
	}
	return next
}
