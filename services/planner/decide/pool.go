package decide

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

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
	chosen, err := r.choose(p, p.published(c.Rule))
	if err != nil {
		c.freeze(Failed, ReasonExpressionFailed, "select: "+err.Error())
		return
	}
	c.whole, c.Message = true, "devices chosen: "+strconv.Itoa(len(chosen))
	if len(chosen) > 0 && r.resource.Name != "" {
		c.wants = append(c.wants, want{key: r.resource, value: strconv.Itoa(len(chosen))})
	}
	if len(chosen) > 0 && r.annotation.Name != "" {
		list, err := r.describe(p, chosen)
		if err != nil {
			c.freeze(Failed, ReasonExpressionFailed, "annotationExpression: "+err.Error())
			return
		}
		c.wants = append(c.wants, want{key: r.annotation, value: string(list)})
	}
	for _, i := range chosen {
		c.entry.Devices = append(c.entry.Devices, p.Machine.Devices[i].GetPciAddress())
	}
	if len(chosen) < r.count {
		c.raise(Failed, ReasonShortfall, fmt.Sprintf("found %d of %d devices", len(chosen), r.count))
	}
}

// published returns the devices that a pool's keys now stand for, even under another pool's name.
func (p *pass) published(rule *Rule) []string {
	for _, key := range rule.keys {
		if devices := p.before.Rules[p.owners[key]].Devices; devices != nil {
			return devices
		}
	}
	return p.before.Rules[rule.ID].Devices
}

// choose returns indexes into the machine's devices. Those already published come before any other.
func (r *pool) choose(p *pass, published []string) ([]int, error) {
	matching, err := r.candidate.Select(&p.input)
	if err != nil {
		return nil, err
	}
	isPublished := make(map[string]bool, len(published))
	for _, address := range published {
		isPublished[address] = true
	}
	var chosen, spare []int
	for _, i := range matching {
		switch device := p.Machine.Devices[i]; {
		case device.GetNic().GetPrimary() && !r.includePrimary:
		case isPublished[device.GetPciAddress()]:
			chosen = append(chosen, i)
		default:
			spare = append(spare, i)
		}
	}
	chosen = append(chosen, spare...)
	if r.count > 0 {
		chosen = chosen[:min(len(chosen), r.count)]
	}
	slices.Sort(chosen)
	return chosen, nil
}
