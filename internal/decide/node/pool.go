package node

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/ownership"
)

func init() { Register(v1alpha1.KindDevicePool, StageResources, CompileDevicePool) }

// pool is the Logic of a DevicePool.
type pool struct {
	selectExpr, annotationExpr *expr.Program
	// count is how many devices to publish. Zero means all that match.
	count          int
	includePrimary bool
	// A key's name is empty if the pool does not publish it.
	resource, annotation ownership.Key
}

// CompileDevicePool compiles a pool. If the spec is invalid, the Rule that it returns has Err set.
func CompileDevicePool(object *v1alpha1.DevicePool, allowed ownership.AllowedDomains) *Rule {
	spec := object.Spec
	logic := &pool{count: int(spec.Count), includePrimary: spec.IncludePrimary}
	r := NewRule(v1alpha1.KindDevicePool, &object.ObjectMeta, spec.NodeRuleSpec, logic)
	logic.selectExpr = r.compile("select", spec.Select, expr.DeviceScope, expr.Bool)
	logic.annotationExpr = r.compile("annotationExpression", spec.AnnotationExpression, expr.DeviceScope, expr.JSON)
	if logic.selectExpr == nil {
		r.reject("select", errors.New("an expression is required"))
	}
	if spec.ResourceName != "" {
		logic.resource = r.Declare("resourceName", ownership.Key{Field: pb.Field_FIELD_RESOURCE, Name: string(spec.ResourceName)}, allowed)
	}
	if spec.Annotation != "" {
		logic.annotation = r.Declare("annotation", ownership.Key{Field: pb.Field_FIELD_ANNOTATION, Name: string(spec.Annotation)}, allowed)
	}
	r.takeOver, r.readsHardware, r.readsDevices = spec.TakeOver, true, true
	r.MaxRemovals = r.compileLimit("maxRemovals", spec.MaxRemovals, DefaultMaxRemovals)
	return r
}

func (r *pool) Evaluate(e *Evaluation, p *Proposal) {
	if !e.hardwareKnown() {
		p.freeze(Unknown, "", e.hardware.Unknown)
		return
	}
	if e.adaptersAreChanging() {
		p.freeze(Pending, "", "a NICPolicy is changing the node's adapters")
		return
	}
	if e.offerFeatures(nil); p.Rule.readsFeatures && e.features.unknown != "" {
		p.freeze(Unknown, "", e.features.unknown)
		return
	}
	if e.isContested(p.Rule, r.resource, strconv.Itoa(len(e.before.Rules[p.Rule.ID].Devices))) {
		p.freeze(Failed, ReasonConflict, contestedMessage(r.resource))
		return
	}
	picked, err := r.choose(e, p.Rule)
	if err != nil {
		e.freezeOn(p, "select", err)
		return
	}
	count, list := len(picked.chosen), ""
	p.allOrNothing, p.Matches, p.Message = true, count > 0, "devices chosen: "+strconv.Itoa(count)
	if len(picked.handedOver) > 0 {
		var addresses []string
		for _, i := range picked.handedOver {
			addresses = append(addresses, e.Machine.Devices[i].GetPciAddress())
		}
		p.Message += "; handed over: " + joinSome(addresses, maxDevicesNamed, ", ")
	}
	if count > 0 && r.resource.Name != "" {
		p.Want(r.resource, strconv.Itoa(count))
	}
	if count > 0 && r.annotation.Name != "" {
		text, err := r.annotationText(e, picked)
		if err != nil {
			e.freezeOn(p, "annotationExpression", err)
			return
		}
		list = string(text)
		p.Want(r.annotation, list)
	}
	p.entry.Pool = e.nextPublished(picked, list)
	if count < r.count {
		p.escalate(Failed, ReasonShortfall, fmt.Sprintf("found %d of %d devices", count, r.count))
	}
}
