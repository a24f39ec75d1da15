package sriov

import (
	"errors"
	"os"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// listHiddenUppers finds the interfaces of other namespaces that sit on one of the host's, such as a pod's macvlan.
// Sysfs drops the upper_ link of such a device.
//
// It visits the namespaces for which the host has an id. That is every one to which the host has moved an interface, or
// has a veth. Finding the others would need the host's PID namespace and CAP_SYS_ADMIN.
func listHiddenUppers() (map[int]string, error) {
	ids, err := wholeDump(listNamespaceIDs)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	var links []linkMessage
	for _, id := range ids {
		more, err := wholeDump(func() ([]linkMessage, error) {
			return getLinks(unix.NLM_F_DUMP, 0, 0, nl.NewRtAttr(unix.IFLA_TARGET_NETNSID, nl.Uint32Attr(uint32(id))))
		})
		if err != nil && !errors.Is(err, unix.EINVAL) { // EINVAL means that the namespace has just ended.
			return nil, err
		}
		links = append(links, more...)
	}
	// The host's id for itself is asked for last, because the kernel assigns it when a dump first refers to the host.
	own, err := netlink.GetNetNsIdByPid(os.Getpid())
	if err != nil {
		return nil, err
	}
	uppers := map[int]string{}
	for _, l := range links {
		namespace, elsewhere := l.number(unix.IFLA_LINK_NETNSID)
		if lower, ok := l.number(unix.IFLA_LINK); ok && elsewhere && namespace == own {
			uppers[lower] = l.name()
		}
	}
	return uppers, nil
}

func listNamespaceIDs() ([]int, error) {
	request, header := nl.NewNetlinkRequest(unix.RTM_GETNSID, unix.NLM_F_DUMP), nl.NewRtGenMsg()
	request.AddData(header)
	replies, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWNSID)
	if err != nil {
		return nil, err
	}
	var ids []int
	for _, reply := range replies {
		attributes, err := parseAttributes(reply[header.Len():])
		if err != nil {
			return nil, err
		}
		if id, ok := decodeInt(attributes[unix.NETNSA_NSID]); ok {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
