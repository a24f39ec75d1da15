package expr

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/nodemuster/nodemuster/internal/hardware/baseline"
)

// The host cannot see these fields of a NIC that a pod or a userspace driver holds. They include `responding` and
// `link`, because a userspace driver may put the device to sleep, and the probe then cannot read them.
var (
	hiddenDeviceFields = []string{"driver", "driverVersion", "firmwareVersion", "responding", "link", "iommuGroup", "unknown"}
	hiddenNICFields    = []string{"interfaces", "primary", "rdmaPorts", "rdmaDevices", "handedOver"}
)

// Select runs a Bool expression with each of the machine's devices as `device`, and returns the indexes of those for
// which it is true. The caller must not modify the result.
//
// A NIC whose index is in handedOver is selected unless the fields that are still visible make the expression false.
func (p *Program) Select(in *Input, handedOver ...int) ([]int, error) {
	key := cacheKey{perDevice: true}
	if len(handedOver) > 0 {
		key.handedOver = fmt.Sprint(handedOver)
	}
	return p.selectUnder(in, key, handedOver)
}

// SelectPhysicalNICs is Select for the NICs that are not virtual functions. The expression is not run on other devices.
func (p *Program) SelectPhysicalNICs(in *Input) ([]int, error) {
	return p.selectUnder(in, cacheKey{perDevice: true, onlyPhysicalNICs: true}, nil)
}

func (p *Program) selectUnder(in *Input, key cacheKey, handedOver []int) ([]int, error) {
	return cached(p, in, key, func() ([]int, error) {
		return agreed(p, in, baseline.Assumption{}, slices.Equal, func(r *run) ([]int, error) { return r.selectDevices(key.onlyPhysicalNICs, handedOver) })
	})
}

func (r *run) selectDevices(onlyPhysicalNICs bool, handedOver []int) (selected []int, _ error) {
	devices, hidden := r.variables.Machine.Devices, r.variables.hidden.fields
	if r.variables.view != nil {
		devices = r.variables.view.Devices
	}
	for i, device := range devices {
		if onlyPhysicalNICs && (device.GetNic() == nil || device.GetPhysfn() != "") {
			continue
		}
		inUse := slices.Contains(handedOver, i)
		if r.variables.hidden.fields = hidden; inUse {
			r.variables.hidden.add(map[proto.Message][]string{device: hiddenDeviceFields, device.GetNic(): hiddenNICFields})
		}
		switch meets, err := as[bool](r.eval(i)); {
		case errors.As(err, new(UnknownFactError)):
			return nil, err
		case errors.Is(err, ErrUnknown) && inUse:
			selected = append(selected, i)
		case errors.Is(err, ErrUnknown), meets && i >= len(r.variables.Machine.Devices):
			return nil, ErrUnknown
		case err != nil:
			return nil, fmt.Errorf("device %s: %w", device.GetPciAddress(), err)
		case meets:
			selected = append(selected, i)
		}
	}
	return selected, nil
}
