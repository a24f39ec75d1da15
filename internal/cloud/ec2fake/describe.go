package ec2fake

import (
	"maps"
	"slices"
	"strings"
)

func (f *Fake) describeInstances(q *query) (reply, error) {
	filters, page := q.filters("instance-id"), q.page(f.config.PageSize)
	if err := q.done(); err != nil {
		return reply{}, err
	}
	ids := slices.Sorted(maps.Keys(filters["instance-id"]))
	if len(ids) == 0 {
		ids = slices.Sorted(maps.Keys(f.instances))
	}
	var r reply
	r.Reservations, r.NextToken = paginate(page, ids, func(id string) (xmlReservation, bool) {
		if f.instances[id] == nil {
			return xmlReservation{}, false
		}
		instance, _ := f.instances[id].at(f.staleMoment())
		shown := xmlInstance{ID: id, Type: instance.Type, Zone: instance.Zone, State: instance.State}
		for _, interfaceID := range f.byInstance[id] {
			if n, exists := f.describedInterface(interfaceID); exists && n.Attachment.InstanceID == id {
				// An instance's description leaves these out.
				n.Tags, n.Attachment.InstanceID = nil, ""
				shown.Interfaces = append(shown.Interfaces, interfaceXML(n))
			}
		}
		return xmlReservation{[]xmlInstance{shown}}, true
	})
	return r, nil
}

func (f *Fake) describeInterfaces(q *query) (reply, error) {
	filters, page := q.filters("tag:", "status", "attachment.instance-id", "subnet-id"), q.page(f.config.PageSize)
	if err := q.done(); err != nil {
		return reply{}, err
	}
	matches := func(n Interface) bool {
		return filters.match(func(name string) string {
			switch name {
			case "status":
				return statusOf(n)
			case "attachment.instance-id":
				return n.Attachment.InstanceID
			case "subnet-id":
				return n.SubnetID
			}
			return n.Tags[strings.TrimPrefix(name, "tag:")]
		})
	}
	var r reply
	r.Interfaces, r.NextToken = paginate(page, f.interfaceIDs, func(id string) (xmlInterface, bool) {
		n, exists := f.describedInterface(id)
		if !exists || !matches(n) {
			return xmlInterface{}, false
		}
		return interfaceXML(n), true
	})
	return r, nil
}

func (f *Fake) describeSubnets(q *query) (r reply, err error) {
	for _, id := range q.list("SubnetId") {
		if s := f.subnets[id]; s != nil {
			r.Subnets = append(r.Subnets, subnetXML(id, s))
		} else {
			q.fail("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", id)
		}
	}
	if len(r.Subnets) == 0 {
		q.required("SubnetId.1")
	}
	return r, q.done()
}

func (f *Fake) describeTypes(q *query) (r reply, err error) {
	for _, name := range q.list("InstanceType") {
		if f.types[name] == nil {
			q.fail("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
		}
		shown := xmlType{Name: name}
		for index, most := range f.types[name] {
			shown.Cards = append(shown.Cards, xmlCard{index, most})
			shown.Total += most
		}
		r.Types = append(r.Types, shown)
	}
	if len(r.Types) == 0 {
		q.required("InstanceType.1")
	}
	return r, q.done()
}
