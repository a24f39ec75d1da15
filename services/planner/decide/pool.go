package decide

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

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

// listedDevice is an entry in a pool's annotation, unless an expression says otherwise.
type listedDevice struct {
	PCIAddress string   `json:"pciAddress"`
	Interface  string   `json:"interface,omitempty"`
	MAC        string   `json:"mac,omitempty"`
	Addresses  []string `json:"addresses,omitempty"`
}

func (r *pool) describe(p *pass, chosen []int) ([]byte, error) {
	if r.entry != nil {
		entries, err := r.entry.Map(&p.input, chosen)
		if err != nil {
			return nil, err
		}
		// Unlike protojson, this sorts keys and varies no spaces, so the same devices give the same text.
		return json.Marshal(entries.AsSlice())
	}
	entries := make([]listedDevice, len(chosen))
	for n, i := range chosen {
		device := p.Machine.Devices[i]
		entries[n].PCIAddress = device.GetPciAddress()
		if interfaces := device.GetNic().GetInterfaces(); len(interfaces) > 0 {
			entries[n].Interface = interfaces[0].GetName()
			entries[n].MAC, entries[n].Addresses = p.Machine.Identity(i, 0)
		}
	}
	return json.Marshal(entries)
}

// A resource is repaired this many times in a spell, and then left alone for the rest of it.
const (
	maxRepairs  = 5
	repairSpell = 10 * time.Minute
)

type repairs struct {
	since time.Time
	count int
	// due is set while the resource is not as we left it.
	due bool
}

// contested reports whether another writer keeps changing a resource of ours. A device
// plugin with no devices does, and looks at each step like the kubelet zeroing it once.
func (p *pass) contested(rule *Rule, resource record.Key) bool {
	if rule.DryRun || p.owners[resource] != rule.ID {
		return false
	}
	history := p.Memory.repairs[resource.Name]
	if p.now.Sub(history.since) >= repairSpell {
		history = repairs{since: p.now}
	}
	live, _ := resource.On(p.Node.Node)
	due := live != strconv.Itoa(len(p.before.Rules[rule.ID].Devices))
	if due && !history.due {
		history.count++
	}
	if history.due = due; history.count > 0 {
		p.decision.Memory.repairs = with(p.decision.Memory.repairs, resource.Name, history)
	}
	if !due || history.count <= maxRepairs {
		return false
	}
	p.wakeAt(history.since.Add(repairSpell))
	return true
}
