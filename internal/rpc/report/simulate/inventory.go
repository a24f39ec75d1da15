package simulate

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/part"
)

// ForNode returns a copy of an inventory for the named node. The copy has MAC addresses and GPU UUIDs that are derived
// from the name, and no boot id, which could contradict the Node's. Whatever has neither is shared with the original.
func ForNode(machine *nodemusterv1.Inventory, name string) *nodemusterv1.Inventory {
	devices := slices.Clone(machine.GetDevices())
	for i, device := range devices {
		if len(device.GetNic().GetInterfaces()) == 0 && device.GetGpu().GetUuid() == "" {
			continue
		}
		devices[i] = proto.CloneOf(device)
		for _, iface := range devices[i].GetNic().GetInterfaces() {
			iface.Mac = macFor(name, iface)
		}
		if gpu := devices[i].GetGpu(); gpu != nil {
			gpu.Uuid = uuidFor(name, device)
		}
	}
	own := part.ShallowCopy(machine)
	own.Devices, own.BootId, own.BootTime = devices, "", nil
	return own
}

// uuidFor replaces the hex digits of a GPU's UUID, so that it keeps its vendor's format.
func uuidFor(node string, gpu *nodemusterv1.Device) string {
	sum := sha256.Sum256([]byte(node + "/" + gpu.GetPciAddress()))
	digits, uuid := hex.EncodeToString(sum[:]), []byte(gpu.GetGpu().GetUuid())
	for i, character := range uuid {
		if strings.IndexByte("0123456789abcdef", character) >= 0 {
			uuid[i] = digits[i%len(digits)]
		}
	}
	return string(uuid)
}

// macFor replaces the last six bytes, so an InfiniBand address keeps its length.
func macFor(node string, iface *nodemusterv1.Interface) string {
	sum := sha256.Sum256([]byte(node + "/" + cmp.Or(iface.GetMac(), iface.GetName())))
	sum[0] = sum[0]&^1 | 2 // unicast, locally administered
	tail := net.HardwareAddr(sum[:6]).String()
	return iface.GetMac()[:max(0, len(iface.GetMac())-len(tail))] + tail
}
