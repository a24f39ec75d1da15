//go:build lab

package vm

import (
	"encoding/binary"
	"fmt"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// From linux/pci_regs.h.
const (
	capabilityList    = 0x34
	expressCapability = 0x10
	slotControl       = 0x18 // within that capability
	hotPlugInterrupts = 0x0020
	indicatorOn       = 0x0100
	indicatorOff      = 0x0300
	powerOff          = 0x0400
)

// SetPower switches a slot's power behind the kernel's back. Without power the device stays listed, and reads all ones.
func (g *Guest) SetPower(d Device, on bool) {
	g.t.Helper()
	value := uint16(indicatorOn) // With the indicator off as well, qemu would eject the device.
	if !on {
		value |= powerOff
	}
	g.setSlotControl(d, value, indicatorOff|powerOff)
}

// Unplug pulls a device out with no warning, and waits until the kernel has removed it.
func (g *Guest) Unplug(d Device) {
	g.t.Helper()
	const mask = indicatorOff | powerOff | hotPlugInterrupts
	g.setSlotControl(d, indicatorOff|powerOff, mask)
	g.setSlotControl(d, indicatorOn|hotPlugInterrupts, mask)
	// The kernel ends by switching the slot off, which would eject a device that had been plugged in meanwhile.
	testenv.Eventually(g.t, func(t *assert.CollectT) {
		_, value := g.slotControl(t, d)
		require.EqualValues(t, indicatorOff|powerOff, value&(indicatorOff|powerOff))
	})
}

// Plug puts back a NIC that was unplugged, and waits until it has a carrier.
func (g *Guest) Plug(nic Device) {
	g.t.Helper()
	require.NoError(g.t, g.monitor.execute("device_add", struct {
		Driver  string `json:"driver"`
		ID      string `json:"id"`
		Bus     string `json:"bus"`
		MAC     string `json:"mac"`
		ROMFile string `json:"romfile"`
	}{Driver: "igb", ID: nic.Name, Bus: nic.Name + "-port", MAC: nic.MAC}))
	g.bringUp(nic)
	g.AwaitCarrier(true, nic)
}

// slotControl returns the offset and the value of that register in the port above a device.
func (g *Guest) slotControl(t require.TestingT, d Device) (offset int64, value uint16) {
	var config []byte
	require.NoError(t, g.call("Files.Read", pciPath(d.Port, "config"), &config))
	at := int64(config[capabilityList])
	for config[at] != expressCapability {
		at = int64(config[at+1])
		require.NotZero(t, at, "%s is not a PCIe port", d.Port)
	}
	return at + slotControl, binary.LittleEndian.Uint16(config[at+slotControl:])
}

func (g *Guest) setSlotControl(d Device, value, mask uint16) {
	g.t.Helper()
	offset, old := g.slotControl(g.t, d)
	data := binary.LittleEndian.AppendUint16(nil, old&^mask|value)
	require.NoError(g.t, g.call("Files.Write", guest.Write{Path: pciPath(d.Port, "config"), Offset: offset, Data: data}, nil))
}

// PCIeError is the bits that an error sets in the AER status registers.
type PCIeError struct{ Uncorrectable, Correctable uint32 }

// One error of each severity, as a device's severity register has them by default.
var (
	Correctable = PCIeError{Correctable: 1 << 6}    // a bad TLP
	NonFatal    = PCIeError{Uncorrectable: 1 << 12} // a poisoned TLP
	Fatal       = PCIeError{Uncorrectable: 1 << 18} // a malformed TLP
)

// Inject makes the kernel handle an error from the function at an address. That happens after it has returned.
func (g *Guest) Inject(address string, e PCIeError) {
	g.t.Helper()
	record := struct { // the kernel's struct aer_error_inj
		Bus, Device, Function, _ uint8
		PCIeError
		Header [4]uint32
		Domain uint32
	}{PCIeError: e}
	_, err := fmt.Sscanf(address, "%x:%x:%x.%x", &record.Domain, &record.Bus, &record.Device, &record.Function)
	require.NoError(g.t, err)
	data, err := binary.Append(nil, binary.LittleEndian, record)
	require.NoError(g.t, err)
	g.Write("/dev/aer_inject", string(data))
}
