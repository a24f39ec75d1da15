package decide

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/services/planner/expr"
	"github.com/nodemuster/nodemuster/services/planner/record"
	"github.com/nodemuster/nodemuster/services/policy"
)

type pool struct {
	candidate, entry *expr.Program
	// count is 0 for all that match.
	count          int
	includePrimary bool
	// Either key may be empty.
	resource, annotation record.Key
}

// CompileDevicePool never fails: a faulty pool has Err set.
func CompileDevicePool(object *policy.DevicePool, allowed policy.AllowedDomains) *Rule {
	spec := object.Spec
	r := newRule(policy.KindDevicePool, &object.ObjectMeta, spec.NodeRuleSpec)
	logic := &pool{
		candidate: r.compile("select", spec.Select, expr.DeviceScope, expr.Bool),
		entry:     r.compile("annotationExpression", spec.AnnotationExpression, expr.DeviceScope, expr.JSON),
		count:     int(spec.Count), includePrimary: spec.IncludePrimary,
	}
	if logic.candidate == nil {
		r.refuse("select", errors.New("an expression is required"))
	}
	if spec.ResourceName != "" {
		logic.resource = r.declare("resourceName", record.Key{Field: pb.Field_FIELD_RESOURCE, Name: string(spec.ResourceName)}, allowed)
	}
	if spec.Annotation != "" {
		logic.annotation = r.declare("annotation", record.Key{Field: pb.Field_FIELD_ANNOTATION, Name: string(spec.Annotation)}, allowed)
	}
	r.logic, r.takeOver, r.readsHardware = logic, spec.TakeOver, true
	return r
}

func (r *pool) evaluate(p *pass, c *claim) {
	if !p.hardwareKnown() {
		c.freeze(Unknown, "", p.decision.Unknown)
		return
	}
	if p.contested(c.Rule, r.resource) {
		c.freeze(Failed, ReasonConflict, fmt.Sprintf("something else, perhaps a device plugin, keeps changing %s", r.resource))
		return
	}
	picked, err := r.choose(p, c.Rule)
	if err != nil {
		c.freeze(Failed, ReasonExpressionFailed, "select: "+err.Error())
		return
	}
	count, list := len(picked.chosen), ""
	c.whole, c.Message = true, "devices chosen: "+strconv.Itoa(count)
	if len(picked.handedOver) > 0 {
		c.Message += "; handed over: " + p.nameFirst(picked.handedOver)
	}
	if count > 0 && r.resource.Name != "" {
		c.wants = append(c.wants, want{key: r.resource, value: strconv.Itoa(count)})
	}
	if count > 0 && r.annotation.Name != "" {
		text, err := r.list(p, picked)
		if err != nil {
			c.freeze(Failed, ReasonExpressionFailed, "annotationExpression: "+err.Error())
			return
		}
		list = string(text)
		c.wants = append(c.wants, want{key: r.annotation, value: list})
	}
	c.entry.Pool = p.nextPublished(picked, list)
	if count < r.count {
		c.raise(Failed, ReasonShortfall, fmt.Sprintf("found %d of %d devices", count, r.count))
	}
}

// published returns what a pool's keys now stand for, even under another pool's name.
func (p *pass) published(rule *Rule) record.Pool {
	for _, key := range rule.keys {
		if published := p.before.Rules[p.owners[key]].Pool; published.Devices != nil {
			return published
		}
	}
	return p.before.Rules[rule.ID].Pool
}

// choice is the devices that a pool picks on one node. Each is given by its index in the machine.
type choice struct {
	// chosen is sorted. handedOver is those of them that a pod or a userspace driver holds.
	chosen, handedOver []int
	// published is the pool's last choice, and present is what remains of it on the bus.
	published record.Pool
	present   map[int]publishedDevice
}

// choose prefers the NICs that were handed over, since they are in use, and then the other published devices.
func (r *pool) choose(p *pass, rule *Rule) (choice, error) {
	published := p.published(rule)
	present := p.stillPresent(published)
	if len(present) > 0 && len(published.Profiles) == 0 {
		published.List = record.Digest(p.Node.GetAnnotations()[r.annotation.Name])
		r.inferInterfaces(p, published, present)
	}
	handedOver := p.handedOver(rule, present)
	matching, err := r.candidate.Select(&p.input, handedOver...)
	if err != nil {
		return choice{}, err
	}
	var inUse, kept, spare []int
	for _, i := range matching {
		switch _, isPublished := present[i]; {
		case p.Machine.Devices[i].GetNic().GetPrimary() && !r.includePrimary:
		case slices.Contains(handedOver, i):
			inUse = append(inUse, i)
		case isPublished:
			kept = append(kept, i)
		default:
			spare = append(spare, i)
		}
	}
	chosen := slices.Concat(inUse, kept, spare)
	if r.count > 0 {
		chosen = chosen[:min(len(chosen), r.count)]
	}
	slices.Sort(chosen)
	return choice{chosen, inUse[:min(len(inUse), len(chosen))], published, present}, nil
}

// nextPublished returns the record of a choice, whose annotation is list.
func (p *pass) nextPublished(from choice, list string) (next record.Pool) {
	for _, i := range from.chosen {
		next.Devices = append(next.Devices, p.Machine.Devices[i].GetPciAddress())
	}
	if !slices.ContainsFunc(from.chosen, func(i int) bool { return p.Machine.Devices[i].GetNic() != nil }) {
		return next // Only a NIC can be handed over, so there is no more to remember.
	}
	profiles := make([]record.Profile, len(from.chosen))
	for n, i := range from.chosen {
		profiles[n] = p.profile(i, from.present[i].profile)
	}
	next.SetProfiles(profiles)
	if list != "" {
		next.List = record.Digest(list)
	}
	return next
}

// nameFirst gives the PCI addresses of the first few devices, for a message.
func (p *pass) nameFirst(devices []int) string {
	const most = 8
	var names []string
	for _, i := range devices[:min(len(devices), most)] {
		names = append(names, p.Machine.Devices[i].GetPciAddress())
	}
	if len(devices) > most {
		names = append(names, fmt.Sprintf("and %d more", len(devices)-most))
	}
	return strings.Join(names, ", ")
}
