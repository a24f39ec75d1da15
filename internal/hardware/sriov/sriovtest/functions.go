package sriovtest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// VF returns the address of an adapter's virtual function, counted from 0. It need not exist.
func (k *Kernel) VF(adapter string, number int) string { return k.adapter(adapter).vfAddress(number) }

// vfAddress puts the functions of each port in turn on the adapter's bus, from slot 1.
func (a *adapter) vfAddress(number int) string {
	port := int(a.Address[len(a.Address)-1] - '0')
	place := 8 + port*a.TotalVFs + number
	return fmt.Sprintf("%s%02x.%d", a.Address[:len("0000:00:")], place/8, place%8)
}

func (a *adapter) vfDriver() string {
	return cmp.Or(map[string]string{"ice": "iavf", "i40e": "iavf", "ixgbe": "ixgbevf", "igb": "igbvf"}[a.Driver], a.Driver)
}

// vfDevice describes a virtual function as it is with the kernel's own driver.
func (a *adapter) vfDevice(number int) sysfstest.Device {
	address := a.vfAddress(number)
	id := strings.NewReplacer(":", "", ".", "").Replace(address[len("0000:"):]) // five hex digits
	device := sysfstest.Device{
		Address: address, VendorID: a.VendorID, DeviceID: "101e", ClassID: a.ClassID, Driver: a.vfDriver(),
		Bridges: a.Bridges, NUMANode: a.NUMANode, Physfn: a.Address,
	}
	if a.IOMMUGroup != "" {
		device.IOMMUGroup = fmt.Sprintf("%s%03d", a.IOMMUGroup, number)
	}
	for _, i := range a.Interfaces {
		mac := fmt.Sprintf("06:00:00:%s:%s:0%s", id[:2], id[2:4], id[4:])
		device.Interfaces = append(device.Interfaces, sysfstest.Interface{Name: fmt.Sprint(i.Name, "v", number), MAC: mac, SpeedMbps: i.SpeedMbps})
	}
	for _, port := range a.RDMAPorts {
		port.Device = fmt.Sprint(port.Device, "v", number)
		device.RDMAPorts = append(device.RDMAPorts, port)
	}
	return device
}

// addFunctions adds those of an adapter's functions that have not appeared yet.
func (k *Kernel) addFunctions(a *adapter) error {
	for number := range a.NumVFs {
		device := a.vfDevice(number)
		if k.functions[device.Address] != nil {
			continue
		}
		k.functions[device.Address] = &function{adapter: a, driver: device.Driver}
		err := k.tree.Add(device)
		if err == nil && !k.accepts(device.Driver, device.Address) {
			err = k.setDriver(device.Address, "")
		}
		if err := errors.Join(err, os.Symlink("../"+device.Address, k.virtfn(a, number))); err != nil {
			return err
		}
	}
	return nil
}

func (k *Kernel) removeFunctions(a *adapter) (err error) {
	for number := range a.NumVFs {
		if address := a.vfAddress(number); k.functions[address] != nil {
			delete(k.functions, address)
			err = errors.Join(err, os.Remove(k.virtfn(a, number)), k.tree.Remove(address))
		}
	}
	a.NumVFs = 0
	return err
}

func (k *Kernel) virtfn(a *adapter, number int) string {
	return k.tree.Path(a.Address, fmt.Sprint("virtfn", number))
}

// accepts reports whether the PCI bus would offer a function to a driver.
func (k *Kernel) accepts(driver, address string) bool {
	a := k.functions[address].adapter
	if _, err := os.Stat(k.path(drivers + driver)); err != nil {
		return false
	}
	if forced := k.read(devices + address + "/" + override); forced != "" {
		return driver == forced
	}
	return driver == a.vfDriver() && k.read(devices+a.Address+"/"+autoprobe) != "0"
}

// setDriver binds or unbinds a function. Its own driver makes new interfaces, which have the default MTU.
func (k *Kernel) setDriver(address, driver string) error {
	f := k.functions[address]
	f.driver, f.use = driver, unused
	if driver == f.adapter.vfDriver() {
		return k.tree.Restore(address)
	}
	return errors.Join(k.tree.Set(address, "enable", "0"), k.tree.Bind(address, driver))
}
