package scan

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// The netlink package does not know nexthop objects, so routes are decoded here. That also lets a scan skip the route to
// each of a cluster's nodes or pods after reading only its header.

const (
	rtaNexthopID = 30 // RTA_NH_ID
	hopIsDown    = unix.RTNH_F_LINKDOWN | unix.RTNH_F_DEAD
)

// listDefaultRoutes returns the default routes in the main table.
func listDefaultRoutes() (ipv4, ipv6 []route, err error) {
	if ipv4, err = defaultRoutesOf(unix.AF_INET); err == nil {
		ipv6, err = defaultRoutesOf(unix.AF_INET6)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("listing routes: %w", err)
	}
	return ipv4, ipv6, nil
}

func defaultRoutesOf(family uint8) ([]route, error) {
	request := nl.NewNetlinkRequest(unix.RTM_GETROUTE, unix.NLM_F_DUMP)
	request.AddData(&nl.RtMsg{RtMsg: unix.RtMsg{Family: family}})
	var routes []route
	var failure error
	err := request.ExecuteIter(unix.NETLINK_ROUTE, unix.RTM_NEWROUTE, func(message []byte) bool {
		// A kernel without IPv6 answers a request for it with the routes of every other family.
		header := nl.DeserializeRtMsg(message)
		if header.Family != family || header.Dst_len != 0 || header.Table != unix.RT_TABLE_MAIN ||
			header.Type != unix.RTN_UNICAST || header.Flags&unix.RTM_F_CLONED != 0 {
			return true
		}
		var r route
		if r, failure = decodeRoute(header.Flags, message[unix.SizeofRtMsg:]); len(r.hops) > 0 {
			routes = append(routes, r)
		}
		return failure == nil
	})
	return routes, cmp.Or(err, failure)
}

func decodeRoute(flags uint32, payload []byte) (route, error) {
	attributes, err := nl.ParseRouteAttrAsMap(payload)
	if err != nil {
		return route{}, err
	}
	r := route{metric: uint32Of(attributes[unix.RTA_PRIORITY].Value)}
	if index := uint32Of(attributes[unix.RTA_OIF].Value); index != 0 {
		r.hops = []hop{{int(index), flags&hopIsDown != 0}}
	}
	for rest := attributes[unix.RTA_MULTIPATH].Value; len(rest) >= unix.SizeofRtNexthop; {
		path := nl.DeserializeRtNexthop(rest)
		r.hops = append(r.hops, hop{int(path.Ifindex), path.Flags&hopIsDown != 0})
		rest = rest[min(len(rest), max(int(path.RtNexthop.Len), unix.SizeofRtNexthop)):]
	}
	// With net.ipv4.nexthop_compat_mode=0, a route that uses a nexthop object has only that object's id.
	if id := uint32Of(attributes[rtaNexthopID].Value); id != 0 && len(r.hops) == 0 {
		r.hops, err = readNexthop(id)
	}
	return r, err
}

// readNexthop returns the path of a nexthop object, or the paths of a group's members. Groups cannot be nested.
func readNexthop(id uint32) ([]hop, error) {
	request := nl.NewNetlinkRequest(unix.RTM_GETNEXTHOP, 0)
	request.AddRawData(append(make([]byte, unix.SizeofNhmsg), nl.NewRtAttr(unix.NHA_ID, nl.Uint32Attr(id)).Serialize()...))
	messages, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWNEXTHOP)
	if err != nil {
		return nil, fmt.Errorf("nexthop %d: %w", id, err)
	}
	var hops []hop
	for _, message := range messages {
		var header unix.Nhmsg
		size, err := binary.Decode(message, binary.NativeEndian, &header)
		if err != nil {
			return nil, err
		}
		attributes, err := nl.ParseRouteAttrAsMap(message[size:])
		if err != nil {
			return nil, err
		}
		if index := uint32Of(attributes[unix.NHA_OIF].Value); index != 0 {
			hops = append(hops, hop{int(index), header.Flags&hopIsDown != 0})
		}
		for rest := attributes[unix.NHA_GROUP].Value; len(rest) >= unix.SizeofNexthopGrp; rest = rest[unix.SizeofNexthopGrp:] {
			member, err := readNexthop(uint32Of(rest))
			if err != nil {
				return nil, err
			}
			hops = append(hops, member...)
		}
	}
	return hops, nil
}

// uint32Of returns the number at the start of an attribute's value, or zero for an absent attribute.
func uint32Of(value []byte) uint32 {
	if len(value) < 4 {
		return 0
	}
	return binary.NativeEndian.Uint32(value)
}
