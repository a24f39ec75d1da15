//go:build lab

package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Write is one write to a file.
type Write struct {
	Path   string
	Offset int64
	Data   []byte
}

// Files reads and writes files, and holds devices open.
type Files struct{ held table[[]*os.File] }

// Read returns a file's content.
func (*Files) Read(path string, content *[]byte) (err error) {
	*content, err = os.ReadFile(path)
	return err
}

// KernelLog returns the records that /dev/kmsg has now.
func (*Files) KernelLog(_ None, records *[]byte) error {
	fd, err := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for buffer := make([]byte, 8<<10); ; {
		n, err := unix.Read(fd, buffer)
		if errors.Is(err, unix.EAGAIN) {
			return nil
		} else if err != nil {
			return err
		}
		*records = append(*records, buffer[:n]...)
	}
}

// List returns the names in a folder.
func (*Files) List(path string, names *[]string) error {
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		*names = append(*names, entry.Name())
	}
	return err
}

// Write makes a single write, as sysfs and devices expect.
func (*Files) Write(w Write, _ *None) error {
	file, err := os.OpenFile(w.Path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	if w.Offset != 0 { // Not every device can seek.
		_, err = file.Seek(w.Offset, io.SeekStart)
	}
	if err == nil {
		_, err = file.Write(w.Data)
	}
	return errors.Join(err, file.Close())
}

// From linux/vfio.h.
const (
	vfioSetIOMMU          = ';'<<8 | 102
	vfioGroupSetContainer = ';'<<8 | 104
	vfioGroupGetDeviceFD  = ';'<<8 | 106
	vfioType1v2IOMMU      = 3
)

// Hold opens a device that is bound to vfio-pci, as a virtual machine or DPDK would, until Release.
func (f *Files) Hold(address string, handle *Handle) error {
	link, err := os.Readlink("/sys/bus/pci/devices/" + address + "/iommu_group")
	if err != nil {
		return err
	}
	container, err := os.OpenFile("/dev/vfio/vfio", os.O_RDWR, 0)
	if err != nil {
		return err
	}
	group, err := os.OpenFile("/dev/vfio/"+filepath.Base(link), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := unix.IoctlSetPointerInt(int(group.Fd()), vfioGroupSetContainer, int(container.Fd())); err != nil {
		return fmt.Errorf("adding the group to a container: %w", err)
	}
	if err := unix.IoctlSetInt(int(container.Fd()), vfioSetIOMMU, vfioType1v2IOMMU); err != nil {
		return fmt.Errorf("choosing the IOMMU: %w", err)
	}
	name := []byte(address + "\x00")
	device, _, errno := unix.Syscall(unix.SYS_IOCTL, group.Fd(), vfioGroupGetDeviceFD, uintptr(unsafe.Pointer(&name[0])))
	if errno != 0 {
		return fmt.Errorf("opening the device: %w", errno)
	}
	*handle = f.held.add([]*os.File{os.NewFile(device, address), group, container})
	return nil
}

// Release closes what Hold opened.
func (f *Files) Release(handle Handle, _ *None) error {
	return f.held.with(handle, func(files []*os.File) (err error) {
		for _, file := range files {
			err = errors.Join(err, file.Close())
		}
		return err
	})
}
