//go:build lab

package vm

import (
	"fmt"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/lab/guest"
	"github.com/nodemuster/nodemuster/integration/testenv"
)

// Interface waits until a NIC has an interface, and returns its name.
func (g *Guest) Interface(nic Device) string {
	g.t.Helper()
	var names []string
	testenv.Eventually(g.t, func(t *assert.CollectT) {
		require.NoError(t, g.call("Files.List", nic.Path("net"), &names))
		require.Len(t, names, 1)
	})
	return names[0]
}

// bringUp gives a NIC's interface the NIC's name, and sets it up.
func (g *Guest) bringUp(nic Device) {
	g.t.Helper()
	g.IP(fmt.Sprintf("link set %s name %s up", g.Interface(nic), nic.Name))
}

// SetCable plugs NICs' cables in or pulls them out, and waits until the kernel has noticed.
func (g *Guest) SetCable(in bool, nics ...Device) {
	g.t.Helper()
	for _, nic := range nics {
		require.NoError(g.t, g.monitor.execute("set_link", struct {
			Name string `json:"name"`
			Up   bool   `json:"up"`
		}{nic.Name, in}))
	}
	g.AwaitCarrier(in, nics...)
}

// AwaitCarrier waits until each NIC has a carrier, or until each has none.
func (g *Guest) AwaitCarrier(present bool, nics ...Device) {
	g.t.Helper()
	state := "^down\n"
	if present {
		state = "^up\n"
	}
	for _, nic := range nics {
		g.AwaitFile("/sys/class/net/"+nic.Name+"/operstate", state)
	}
}

// Bind moves a device from its driver to another.
func (g *Guest) Bind(d Device, driver string) {
	g.t.Helper()
	g.Write(d.Path("driver_override"), driver)
	g.Write(d.Path("driver/unbind"), d.Address)
	g.Write("/sys/bus/pci/drivers/"+driver+"/bind", d.Address)
}

// Hold opens a device that is bound to vfio-pci, until release is called or the test ends.
func (g *Guest) Hold(d Device) (release func()) {
	g.t.Helper()
	var handle guest.Handle
	require.NoError(g.t, g.call("Files.Hold", d.Address, &handle))
	release = sync.OnceFunc(func() { assert.NoError(g.t, g.call("Files.Release", handle, nil)) })
	g.t.Cleanup(release)
	return release
}
