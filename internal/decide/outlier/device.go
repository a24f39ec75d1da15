package outlier

import (
	"cmp"
	"fmt"
	"slices"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// observation is the value of a property on one device, or on one of its ports.
type observation struct {
	property

	value string
}

// present is what each device that is counted has for the attribute count.
const present = "present"

// observer collects what is worth comparing about one device.
type observer struct {
	device *pb.Device
	model  string
	seen   []observation
}

// observe returns what is worth comparing about a device. It leaves out whatever is unknown, and whatever changes as
// pods come and go.
func observe(device *pb.Device) []observation {
	if device.GetPhysfn() != "" {
		return nil
	}
	o := &observer{device: device, model: machine.Model(device)}
	// A cloud attaches and detaches its NICs as pods need addresses, so only their driver's version is compared.
	if machine.IsPartOfMachine(device) {
		o.add(count, present)
		o.add(responding, either(machine.Responds(device), "yes", "no"))
		if machine.Responds(device) {
			o.hardware()
		}
	}
	if name := device.GetDriver(); name != "" && !machine.IsUserspaceDriver(name) {
		// A driver that comes with the kernel has no version, and differs from the vendor's build of the same driver.
		o.seen = append(o.seen, observation{property{driverVersion, name}, cmp.Or(device.GetDriverVersion(), "none")})
	}
	return o.seen
}

func (o *observer) add(a attribute, value string) {
	if value != "" {
		o.seen = append(o.seen, observation{property{a, o.model}, value})
	}
}

func (o *observer) knows(field string) bool { return !slices.Contains(o.device.GetUnknown(), field) }

func (o *observer) hardware() {
	if link := o.device.GetLink(); link != nil {
		o.add(pcieWidth, format("x%d", link.Width))
		o.add(pcieSpeed, format("%g GT/s", cmp.Or(link.ReducedSpeedGts, link.MaxSpeedGts)))
	}
	o.add(firmware, o.device.GetFirmwareVersion())
	nic := o.device.GetNic()
	if nic.GetHandedOver() || nic != nil && machine.IsUserspaceDriver(o.device.GetDriver()) || !o.knows(machine.FieldDriver) {
		return
	}
	o.add(driver, cmp.Or(o.device.GetDriver(), "none"))
	if nic != nil && o.device.GetDriver() != "" {
		o.ports(nic)
		o.interfaces(nic)
	}
}

func (o *observer) ports(nic *pb.Nic) {
	if len(nic.GetRdmaPorts()) == 0 && o.knows(machine.FieldRDMAPorts) {
		o.add(portState, "none")
	}
	for _, port := range nic.GetRdmaPorts() {
		o.add(portState, port.GetState())
		o.add(linkLayer, port.GetLinkLayer())
		if port.GetActive() { // A port that is down still shows a rate, which means nothing.
			o.add(portRate, format("%g Gb/s", port.RateGbps))
		}
	}
}

func (o *observer) interfaces(nic *pb.Nic) {
	interfaces := nic.GetInterfaces()
	if ports := len(nic.GetRdmaPorts()); ports > 0 {
		// The ports have told the state and the rate. Further interfaces are IPoIB children, which sort after their parent.
		for _, link := range interfaces[:min(ports, len(interfaces))] {
			o.add(mtu, format("%d", link.Mtu))
		}
		return
	}
	for _, link := range interfaces {
		o.add(linkState, link.GetState())
		o.add(linkSpeed, format("%d Mb/s", link.SpeedMbps))
		o.add(mtu, format("%d", link.Mtu))
	}
}

// format formats an optional value, or returns "" if it is not set.
func format[T int32 | float64](layout string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(layout, *value)
}

// describe names a device's model for a person.
func describe(device *pb.Device) string {
	kind := "NVSwitch"
	if device.GetNvswitch() == nil {
		kind = either(device.GetGpu() != nil, "GPU", "NIC")
	}
	return kind + " " + cmp.Or(device.GetProductName(), machine.Model(device))
}
