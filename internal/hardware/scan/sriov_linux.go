package scan

import (
	"errors"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// linkNumVFs returns the number of virtual functions of the device behind an interface. It does not take the device's lock.
func linkNumVFs(index int) (int32, error) {
	// The kernel describes each virtual function too. Without their statistics, that needs no firmware command.
	const withVFs, withoutStatistics = 1 << 0, 1 << 3
	request, header := nl.NewNetlinkRequest(unix.RTM_GETLINK, unix.NLM_F_ACK), nl.NewIfInfomsg(unix.AF_UNSPEC)
	header.Index = int32(index)
	request.AddData(header)
	request.AddData(nl.NewRtAttr(unix.IFLA_EXT_MASK, nl.Uint32Attr(withVFs|withoutStatistics)))
	replies, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWLINK)
	if err != nil {
		return 0, err
	}
	for _, reply := range replies {
		attributes, err := nl.ParseRouteAttr(reply[unix.SizeofIfInfomsg:])
		if err != nil {
			return 0, err
		}
		for _, attribute := range attributes {
			if attribute.Attr.Type == unix.IFLA_NUM_VF && len(attribute.Value) == 4 {
				return int32(nl.NativeEndian().Uint32(attribute.Value)), nil
			}
		}
	}
	return 0, errors.ErrUnsupported
}
