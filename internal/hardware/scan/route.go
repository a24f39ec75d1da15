package scan

import (
	"cmp"
	"slices"
)

// route is a default route in the main table.
type route struct {
	metric uint32
	hops   []hop
}

// hop is one of a route's paths.
type hop struct {
	index    int // its interface
	linkDown bool
}

func (r route) isLive() bool {
	return slices.ContainsFunc(r.hops, func(h hop) bool { return !h.linkDown })
}

// primaryInterfaces returns the indexes of the interfaces through which the node is reached.
//
// Clouds give every NIC a default route with a higher metric, and routers advertise an IPv6 one on every link, so those
// count only when there is no better route that is live. When none of a family's routes is live, its best still counts,
// so that a pool does not take the node's own NIC while that has lost its carrier.
func primaryInterfaces(ipv4, ipv6 []route) []int {
	routes := bestRoutes(ipv4)
	if !slices.ContainsFunc(routes, route.isLive) {
		if others := bestRoutes(ipv6); len(routes) == 0 || slices.ContainsFunc(others, route.isLive) {
			routes = append(routes, others...)
		}
	}
	var indexes []int
	for _, r := range routes {
		// A path that is down counts with the others, as a bond's member does.
		for _, h := range r.hops {
			indexes = append(indexes, h.index)
		}
	}
	return indexes
}

// bestRoutes returns the routes with the lowest metric, among the live ones if there are any.
func bestRoutes(routes []route) []route {
	if len(routes) == 0 {
		return nil
	}
	routes = slices.Clone(routes)
	if slices.ContainsFunc(routes, route.isLive) {
		routes = slices.DeleteFunc(routes, func(r route) bool { return !r.isLive() })
	}
	best := slices.MinFunc(routes, func(a, b route) int { return cmp.Compare(a.metric, b.metric) })
	return slices.DeleteFunc(routes, func(r route) bool { return r.metric != best.metric })
}
