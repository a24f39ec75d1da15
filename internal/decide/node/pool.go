package node

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func init() { Register(v1alpha1.KindDevicePool, StageResources, CompileDevicePool) }

type pool struct {
	candidate, entry *expr.Program
	// count is 0 for all that match.
	count          int
	includePrimary bool
	// Either key may be empty.
	resource, annotation ownership.Key
}

// CompileDevicePool never fails: a faulty pool has Err set.
func CompileDevicePool(object *v1alpha1.DevicePool, allowed ownership.AllowedDomains) *Rule {
	spec := object.Spec
	logic := &pool{count: int(spec.Count), includePrimary: spec.IncludePrimary}
	r := NewRule(v1alpha1.KindDevicePool, &object.ObjectMeta, spec.NodeRuleSpec, logic)
	logic.candidate = r.compile("select", spec.Select, expr.DeviceScope, expr.Bool)
	logic.entry = r.compile("annotationExpression", spec.AnnotationExpression, expr.DeviceScope, expr.JSON)
	if logic.candidate == nil {
		r.refuse("select", errors.New("an expression is required"))
	}
	if spec.ResourceName != "" {
		logic.resource = r.Declare("resourceName", ownership.Key{Field: pb.Field_FIELD_RESOURCE, Name: string(spec.ResourceName)}, allowed)
	}
	if spec.Annotation != "" {
		logic.annotation = r.Declare("annotation", ownership.Key{Field: pb.Field_FIELD_ANNOTATION, Name: string(spec.Annotation)}, allowed)
	}
	r.takeOver, r.readsHardware = spec.TakeOver, true
	return r
}

func (r *pool) Evaluate(p *Evaluation, c *Proposal) {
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
		c.Want(r.resource, strconv.Itoa(count))
	}
	if count > 0 && r.annotation.Name != "" {
		text, err := r.list(p, picked)
		if err != nil {
			c.freeze(Failed, ReasonExpressionFailed, "annotationExpression: "+err.Error())
			return
		}
		list = string(text)
		c.Want(r.annotation, list)
	}
	c.entry.Pool = p.nextPublished(picked, list)
	if count < r.count {
		c.raise(Failed, ReasonShortfall, fmt.Sprintf("found %d of %d devices", count, r.count))
	}
}

// published returns what a pool's keys now stand for, even under another pool's name.
func (p *Evaluation) published(rule *Rule) ownership.Pool {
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
	published ownership.Pool
	present   map[int]publishedDevice
}

// choose prefers the NICs that were handed over, since they are in use, and then the other published devices.
func (r *pool) choose(p *Evaluation, rule *Rule) (choice, error) {
	published := p.published(rule)
	present := p.stillPresent(published)
	if len(present) > 0 && len(published.Profiles) == 0 {
		published.AnnotationDigest = ownership.Digest(p.Node.GetAnnotations()[r.annotation.Name])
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
func (p *Evaluation) nextPublished(from choice, list string) (next ownership.Pool) {
	for _, i := range from.chosen {
		next.Devices = append(next.Devices, p.Machine.Devices[i].GetPciAddress())
	}
	if !slices.ContainsFunc(from.chosen, func(i int) bool { return p.Machine.Devices[i].GetNic() != nil }) {
		return next // Only a NIC can be handed over, so there is no more to remember.
	}
	profiles := make([]ownership.Profile, len(from.chosen))
	for n, i := range from.chosen {
		profiles[n] = p.profile(i, from.present[i].profile)
	}
	next.SetProfiles(profiles)
	if list != "" {
		next.AnnotationDigest = ownership.Digest(list)
	}
	return next
}

// nameFirst gives the PCI addresses of the first few devices, for a message.
func (p *Evaluation) nameFirst(devices []int) string {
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
