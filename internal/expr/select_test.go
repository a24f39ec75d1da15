package expr

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// bareNIC is the index of the NIC in server that has no interface.
const bareNIC = 3

func TestAHandedOverNICIsSelectedOnWhatCanStillBeSeen(t *testing.T) {
	for source, want := range map[string]bool{
		`device.nic.interfaces.exists(i, i.addresses.exists(a, !a.contains(":")))`:               true,
		`has(device.nic) && device.nic.interfaces[0].name.startsWith("ib")`:                      true,
		`has(device.nic) && device.nic.interfaces[size(device.nic.interfaces) - 1].mtu >= 0`:     true,
		`has(device.nic) && device.nic.interfaces.filter(i, i.mac != "")[0].name.matches("^ib")`: true,
		`has(device.nic) && ["ib0"][size(device.nic.interfaces) - 1] == "ib0"`:                   true,
		`"ib0" in device.nic.interfaces.map(i, i.name)`:                                          true,
		`device.nic.interfaces.map(i, i.name).join(",") == "ib0"`:                                true,
		`device.nic.interfaces[?0].name.orValue("") == "ib0"`:                                    true,
		`device.?nic.?interfaces.hasValue()`:                                                     true,
		`device.nic.interfaces.first().hasValue()`:                                               true,
		`device in nics && gpus[0].distance(device) != "PIX" && size(gpus[0].nearest(nics)) > 0`: true,
		`device.vendorId == "8086" && node.labels[device.driver] == "on"`:                        true,
		`has(device.nic.interfaces)`:                                                             true,
		`size(device.nic.interfaces) > 0 ? device.vendorId != "" : false`:                        true,
		`size((device.vendorId == "8086" ? device.nic.interfaces : []) ) > 0`:                    true,
		`size((device.vendorId == "8086" ? device : device).nic.interfaces) > 0`:                 true,
		`cel.bind(nic, device.nic, size(nic.interfaces) > 0)`:                                    true,
		`["ib0"].exists(name, device.nic.interfaces.exists(i, i.name == name))`:                  true,
		`nics.exists(n, n.pciAddress == device.pciAddress && size(n.nic.interfaces) > 0)`:        true,
		`device.driver in ["mlx5_core", "ice"]`:                                                  true,
		`{"ice": true}[?device.driver].orValue(false)`:                                           true,
		`device.nic.rdmaPorts.exists(p, p.active) && size(device.nic.rdma_devices) > 0`:          true,
		`device.responding && device.link.maxWidth == 16`:                                        true,
		`device.vendorId == "8086" && size(device.nic.interfaces) > 0`:                           true,
		`device.vendorId == "15b3" && size(device.nic.interfaces) > 0`:                           false,
		`size(device.nic.interfaces) > 0 && device.pciAddress != "0000:81:00.0"`:                 false,
		`size(device.nic.interfaces) > 0 && device.nic.totalVfs > 0`:                             false,
		`size(device.nic.interfaces) > 0 && node.labels["zone"] == "other"`:                      false,
		`has(device.gpu) || !has(device.nic) && size(nics) > 0`:                                  false,
		`false`: false,
	} {
		program, err := Compile(source, DeviceScope, Bool)
		require.NoError(t, err, source)
		selected, err := program.Select(server(t, "aa"), bareNIC)
		require.NoError(t, err, source)
		assert.Equal(t, want, slices.Contains(selected, bareNIC), source)
	}
}

func TestAMacroMayCallItsOwnVariableDevice(t *testing.T) {
	program, err := Compile(`gpus.exists(device, device.vendorId == "10de") && device.vendorId == "15b3"`, DeviceScope, Bool)
	require.NoError(t, err)
	selected, err := program.Select(server(t, "aa"))
	require.NoError(t, err)
	require.Equal(t, []int{2}, selected)
}

func TestMachinesShareAResultOnlyWhereTheSameNICsWereHandedOver(t *testing.T) {
	program, err := Compile(`size(device.nic.interfaces) > 0`, DeviceScope, Bool)
	require.NoError(t, err)
	for _, mac := range []string{"aa", "bb"} {
		selected, err := program.Select(server(t, mac), bareNIC)
		require.NoError(t, err)
		require.Equal(t, []int{2, bareNIC}, selected)
		selected, err = program.Select(server(t, mac))
		require.NoError(t, err)
		require.Equal(t, []int{2}, selected)
	}
	require.Len(t, program.results.entries, 2)
}
