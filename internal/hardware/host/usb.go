package host

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	usbFolder = "sys/bus/usb/devices"
	// classPerInterface is the class of a device whose interfaces each have their own.
	classPerInterface = "00"
)

func (f files) usb() (*pb.Host, error) {
	names, err := f.optionalList(usbFolder)
	if err != nil {
		return nil, err
	}
	var devices []*pb.UsbDevice
	for _, name := range names {
		if isInterface(name) {
			continue
		}
		found, err := f.usbDevice(usbFolder + "/" + name)
		switch {
		case err == nil:
			devices = append(devices, found...)
		case !isMissing(err) && !errors.Is(err, unix.ENODEV): // Those mean that it was unplugged meanwhile.
			return nil, err
		}
	}
	slices.SortFunc(devices, func(a, b *pb.UsbDevice) int {
		return cmp.Or(
			cmp.Compare(a.GetUsbClass(), b.GetUsbClass()), cmp.Compare(a.GetVendorId(), b.GetVendorId()),
			cmp.Compare(a.GetDeviceId(), b.GetDeviceId()), cmp.Compare(a.GetSerial(), b.GetSerial()))
	})
	return &pb.Host{Usb: devices}, sysroot.Error(usbFolder, checkCount(len(devices), maxDevices, "devices"))
}

// usbDevice returns a device once for each of its classes.
func (f files) usbDevice(folder string) ([]*pb.UsbDevice, error) {
	product, productErr := f.text(folder + "/idProduct")
	vendor, vendorErr := f.text(folder + "/idVendor")
	serial, serialErr := f.optionalText(folder + "/serial")
	classes, err := f.usbClasses(folder)
	var devices []*pb.UsbDevice
	for _, class := range classes {
		devices = append(devices, &pb.UsbDevice{UsbClass: class, VendorId: vendor, DeviceId: product, Serial: serial})
	}
	return devices, cmp.Or(productErr, vendorErr, serialErr, err)
}

func (f files) usbClasses(folder string) ([]string, error) {
	if class, err := f.text(folder + "/bDeviceClass"); class != classPerInterface {
		return []string{class}, err
	}
	names, err := f.List(folder, maxEntries)
	var classes []string
	for _, name := range names {
		if !isInterface(name) {
			continue
		}
		class, err := f.text(folder + "/" + name + "/bInterfaceClass")
		if err != nil {
			return nil, err
		}
		classes = append(classes, class)
	}
	return sortedSet(classes), err
}

// isInterface tells an interface, such as 1-2:1.0, from a device, such as 1-2.
func isInterface(name string) bool { return strings.Contains(name, ":") }
