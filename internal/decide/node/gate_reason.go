package node

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/internal/expr"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/hardware/machine"
)

// These limit the length of a reason, which is stored on the node and sent in an Event.
const (
	maxFailuresNamed = 4
	maxDevicesNamed  = 8
	maxReasonLength  = 900
)

// reason lists the conditions and checks that failed.
func (f checkResult) reason() string {
	return fmt.Sprintf("%.*s", maxReasonLength, joinSome(f.failures, maxFailuresNamed, "; "))
}

// addFailedCheck notes that a check has failed, and on which devices.
func (f *checkResult) addFailedCheck(name string, findings []expr.Finding) {
	var causes []string
	for _, finding := range findings {
		causes = append(causes, describe(finding))
		if address := finding.Device.GetPciAddress(); finding.Device.GetNic() != nil && address != "" &&
			len(f.failingNICs) < maxDevicesNamed && !slices.Contains(f.failingNICs, address) {
			f.failingNICs = append(f.failingNICs, address)
		}
	}
	failure := "check " + name + " failed"
	if len(causes) > 0 {
		failure += " (" + joinSome(causes, maxDevicesNamed, ", ") + ")"
	}
	f.failures, f.definite = append(f.failures, failure), true
}

// describe puts a finding into words.
func describe(f expr.Finding) string {
	device := f.Device
	switch {
	case f.Count != "":
		return "it counts " + f.Count
	case f.Fault != nil:
		return fault.Describe(f.Fault)
	case f.Gone && f.Port == nil && f.Interface == nil:
		return fmt.Sprintf("%s (%.9s) has vanished", cmp.Or(device.GetPciAddress(), "a device"), machine.Model(device))
	case !machine.Responds(device):
		return device.GetPciAddress() + " is not responding"
	case f.Gone && device.GetDriver() == "":
		return device.GetPciAddress() + " has no driver"
	case f.Gone && f.Port != nil:
		return device.GetPciAddress() + " has lost an RDMA port"
	case f.Gone:
		return device.GetPciAddress() + " has lost an interface"
	case f.Field == "faults" && len(device.GetFaults()) > 0:
		return fault.Describe(device.GetFaults()[0])
	case f.Port != nil:
		return fmt.Sprintf("%s (%.32s port %d) %s", device.GetPciAddress(), f.Port.GetDevice(), f.Port.GetPort(), describeValue(f))
	case f.Interface != nil:
		return fmt.Sprintf("%s (%.32s) %s", device.GetPciAddress(), f.Interface.GetName(), describeValue(f))
	default:
		return device.GetPciAddress() + " " + describeValue(f)
	}
}

func describeValue(f expr.Finding) string {
	aboutLink := slices.Contains([]string{"active", "state", "rateGbps", "speedMbps"}, f.Field)
	switch {
	case f.Field == "":
		return "fails it"
	case aboutLink && f.Port != nil && !f.Port.GetActive():
		return fmt.Sprintf("is %.32s, not active", cmp.Or(f.Port.GetState(), "in no known state"))
	case aboutLink && f.Interface != nil && f.Interface.GetState() != "up":
		return fmt.Sprintf("is %.32s, not up", cmp.Or(f.Interface.GetState(), "in no known state"))
	case f.Value == "":
		return "has no " + f.Field
	case f.Field == "rateGbps":
		return "runs at " + f.Value + " Gb/s"
	case f.Field == "speedMbps":
		return "runs at " + f.Value + " Mb/s"
	default:
		return fmt.Sprintf("has %s %.64s", f.Field, f.Value)
	}
}

// joinSome joins the first few items, and says how many more there are.
func joinSome(items []string, most int, separator string) string {
	if len(items) > most {
		items = append(slices.Clone(items[:most]), fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(items, separator)
}
