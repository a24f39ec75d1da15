package sriov

import (
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// These are for IFLA_EXT_MASK. A virtual function's statistics can cost a firmware command.
const withVFs, withoutStatistics = 1 << 0, 1 << 3

// linkMessage is an RTM_NEWLINK. The netlink package leaves out the limits of the MTU, and cannot ask another namespace.
type linkMessage struct {
	flags      uint32
	attributes map[uint16][]byte
}

func (m linkMessage) name() string { return unix.ByteSliceToString(m.attributes[unix.IFLA_IFNAME]) }

func (m linkMessage) number(attribute uint16) (int, bool) { return decodeInt(m.attributes[attribute]) }

func decodeInt(value []byte) (int, bool) {
	if len(value) != 4 {
		return 0, false
	}
	return int(int32(nl.NativeEndian().Uint32(value))), true
}

func parseAttributes(payload []byte) (map[uint16][]byte, error) {
	list, err := nl.ParseRouteAttr(payload)
	attributes := make(map[uint16][]byte, len(list))
	for _, attribute := range list {
		attributes[attribute.Attr.Type] = attribute.Value
	}
	return attributes, err
}

func getLinks(flags, index int, mask uint32, more ...*nl.RtAttr) ([]linkMessage, error) {
	request, header := nl.NewNetlinkRequest(unix.RTM_GETLINK, flags), nl.NewIfInfomsg(unix.AF_UNSPEC)
	header.Index = int32(index)
	request.AddData(header)
	request.AddData(nl.NewRtAttr(unix.IFLA_EXT_MASK, nl.Uint32Attr(mask|withoutStatistics)))
	for _, attribute := range more {
		request.AddData(attribute)
	}
	replies, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWLINK)
	if err != nil {
		return nil, err
	}
	messages := make([]linkMessage, len(replies))
	for i, reply := range replies {
		messages[i].flags = nl.DeserializeIfInfomsg(reply).Flags
		if messages[i].attributes, err = parseAttributes(reply[unix.SizeofIfInfomsg:]); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// describeLink returns the zero link if this namespace has no interface with the index.
func describeLink(index int) (link, error) {
	messages, err := getLinks(unix.NLM_F_ACK, index, 0)
	if err != nil && !errors.Is(err, unix.ENODEV) {
		return link{}, fmt.Errorf("reading interface %d: %w", index, err)
	}
	var l link
	for _, m := range messages {
		l = link{name: m.name(), mac: net.HardwareAddr(m.attributes[unix.IFLA_ADDRESS]).String(), up: m.flags&unix.IFF_UP != 0}
		l.minMTU, _ = m.number(unix.IFLA_MIN_MTU)
		l.maxMTU, _ = m.number(unix.IFLA_MAX_MTU)
	}
	return l, nil
}

// LinkNumVFs returns the number of virtual functions of the device behind an interface, without taking the device's lock.
func LinkNumVFs(index int) (int, error) {
	messages, err := getLinks(unix.NLM_F_ACK, index, withVFs)
	for _, m := range messages {
		if count, ok := m.number(unix.IFLA_NUM_VF); ok {
			return count, nil
		}
	}
	if err == nil {
		err = errors.ErrUnsupported
	}
	return 0, fmt.Errorf("counting virtual functions: %w", err)
}

// wholeDump repeats a dump that a change has interrupted, since it may have missed something.
func wholeDump[T any](dump func() (T, error)) (result T, err error) {
	for range 5 {
		if result, err = dump(); !errors.Is(err, nl.ErrDumpInterrupted) {
			break
		}
	}
	return result, err
}

// listAddresses leaves out IPv6's link-local addresses, because the kernel gives one to every interface that is up.
func listAddresses() (map[int]string, error) {
	addresses, err := wholeDump(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
	byIndex := map[int]string{}
	for _, address := range addresses {
		automatic := address.IP.To4() == nil && address.IP.IsLinkLocalUnicast()
		if !automatic && byIndex[address.LinkIndex] == "" {
			byIndex[address.LinkIndex] = address.IPNet.String()
		}
	}
	return byIndex, err
}

// countRDMAUsers returns how many verbs contexts each RDMA device has. A program needs one for all that it does with
// the device. Queue pairs would not do, because the kernel keeps some of its own on an idle device.
func countRDMAUsers() (map[string]uint64, error) {
	devices, err := wholeDump(netlink.RdmaResourceList)
	if err != nil {
		return nil, fmt.Errorf("counting RDMA users: %w", err)
	}
	users := map[string]uint64{}
	for _, device := range devices {
		if count, ok := device.RdmaResourceSummaryEntries["ctx"]; ok {
			users[device.Name] = count
		}
	}
	return users, nil
}
