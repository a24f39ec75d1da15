package probe

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/wake"
)

// kernelUevents is the group of the kernel's own messages, as opposed to udev's.
const kernelUevents = 1

// KernelEvents returns a signal that is notified when the kernel announces something that may change the inventory, until
// ctx ends. Listening needs no privilege. If it is forbidden anyway, a warning is logged and those events are not
// signalled.
func KernelEvents(ctx context.Context) wake.Signal {
	const networkGroups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR | unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_ROUTE |
		1<<(unix.RTNLGRP_NEXTHOP-1)
	events := wake.NewSignal()
	for _, source := range []eventSource{
		{"link", unix.NETLINK_ROUTE, networkGroups, isNetworkChange},
		{"device", unix.NETLINK_KOBJECT_UEVENT, kernelUevents, isDeviceChange},
	} {
		socket, err := source.open()
		if err != nil {
			source.warn(err)
			continue
		}
		context.AfterFunc(ctx, func() { _ = socket.Close() })
		go source.forward(socket, events)
	}
	return events
}

type eventSource struct {
	name     string
	protocol int
	groups   uint32
	matters  func(message []byte) bool
}

func (s eventSource) open() (*os.File, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, s.protocol)
	if err != nil {
		return nil, err
	}
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: s.groups}); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "netlink"), nil
}

func (s eventSource) forward(socket *os.File, events wake.Signal) {
	buffer := make([]byte, 8<<10)
	for {
		n, err := socket.Read(buffer)
		switch {
		// ENOBUFS means that events were dropped.
		case errors.Is(err, unix.ENOBUFS), err == nil && s.matters(buffer[:n]):
			events.Notify()
		case errors.Is(err, os.ErrClosed):
			return
		case err != nil:
			s.warn(err)
			return
		}
	}
}

func (s eventSource) warn(err error) {
	slog.Warn("no kernel events; changes will show at the next periodic scan", "events", s.name, "error", err)
}

// isNetworkChange reports whether a netlink message may affect the inventory. It ignores routes other than default
// routes, because a cluster has one for each node or pod.
func isNetworkChange(datagram []byte) bool {
	const prefixLength = 1 // its offset in struct rtmsg
	messages, err := syscall.ParseNetlinkMessage(datagram)
	return err != nil || slices.ContainsFunc(messages, func(m syscall.NetlinkMessage) bool {
		isRoute := m.Header.Type == unix.RTM_NEWROUTE || m.Header.Type == unix.RTM_DELROUTE
		return !isRoute || len(m.Data) > prefixLength && m.Data[prefixLength] == 0
	})
}

// isDeviceChange reports whether a uevent is about a PCI or RDMA device. Network interfaces are covered by link events.
func isDeviceChange(uevent []byte) bool {
	return bytes.Contains(uevent, []byte("\x00SUBSYSTEM=pci\x00")) || bytes.Contains(uevent, []byte("\x00SUBSYSTEM=infiniband\x00"))
}
