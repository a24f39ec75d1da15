//go:build lab

package guest

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// LoadModule loads a kernel module.
func (*Files) LoadModule(module []byte, _ *None) error { return unix.InitModule(module, "") }

// AddSoftRoCE creates the RDMA device rxe0 on an interface.
func (*Files) AddSoftRoCE(iface string, _ *None) error {
	return netlink.RdmaLinkAdd("rxe0", "rxe", iface)
}

// HoldRDMA opens a verbs context on the first RDMA device, as ibv_open_device would, until Release.
func (f *Files) HoldRDMA(_ None, handle *Handle) error {
	device, err := os.OpenFile("/dev/infiniband/uverbs0", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	response := &struct{ EventFD, Vectors uint32 }{}
	var pinner runtime.Pinner
	pinner.Pin(response)
	defer pinner.Unpin()
	// This is IB_USER_VERBS_CMD_GET_CONTEXT, from rdma/ib_user_verbs.h. Sizes are in words of four bytes.
	if err := binary.Write(device, binary.NativeEndian, struct {
		Command           uint32
		InWords, OutWords uint16
		Response          uint64
	}{0, 4, 2, uint64(uintptr(unsafe.Pointer(response)))}); err != nil {
		return errors.Join(err, device.Close())
	}
	*handle = f.held.add([]*os.File{os.NewFile(uintptr(response.EventFD), "events"), device})
	return nil
}
