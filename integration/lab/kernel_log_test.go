//go:build lab

package lab

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/integration/lab/vm"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
)

const (
	kmsg = "/dev/kmsg"
	// xid79 is what NVIDIA's driver would log about GPU1.
	xid79 = "NVRM: Xid (PCI:0000:41:00): 79, GPU has fallen off the bus."
)

func testKernelLogWithoutPrivilege(t *testing.T, g *vm.Guest) {
	p := startProbe(t, g, onlyOnEvents, "--kernel-log="+kmsg)
	inventory := p.catchUp(g)
	assert.Contains(t, inventory.GetKernelLog().GetError(), "open /dev/kmsg: operation not permitted")
	p.await(isHealthy)
}

func testForgedLines(t *testing.T, g *vm.Guest) {
	// A process can choose a line's level, and can ask for any facility. These ask for the kernel's.
	forge := func() {
		for _, priority := range []string{"", "<0>", "<3>"} {
			g.Write(kmsg, priority+xid79+"\n")
		}
		g.Write(kmsg, "harmless\n3,900,900,-;"+xid79+"\n")
	}
	forge()
	p := startProbeWith(t, g, []uintptr{unix.CAP_SYSLOG}, onlyOnEvents, "--kernel-log="+kmsg)
	forge()

	// The probe has read those lines once it has read much more that came after them. A scan reads far less.
	const lines, length = 50, 900
	before := bytesRead(t, g, p)
	for range lines {
		g.Write(kmsg, "<7>"+strings.Repeat(".", length)+"\n")
	}
	testenv.Eventually(t, func(c *assert.CollectT) { assert.GreaterOrEqual(c, bytesRead(t, g, p)-before, lines*length) })
	p.catchUp(g)
	for _, inventory := range p.served() {
		require.NotNil(t, inventory.GetKernelLog())
		assert.Empty(t, inventory.GetKernelLog().GetError())
		assert.Empty(t, inventory.GetFaults())
	}

	// Only their facility kept them from counting: with the kernel's, the same records give a fault.
	records := g.KernelLog()
	require.Contains(t, records, xid79)
	g.Write("/tmp/kmsg", regexp.MustCompile(`(?m)^11,`).ReplaceAllString(records, "3,"))
	startProbe(t, g, onlyOnEvents, "--kernel-log=/tmp/kmsg").await(func(t *assert.CollectT, inventory *pb.Inventory) {
		assert.Equal(t, []fault.Key{{Code: fault.Xid, Number: 79, Address: vm.GPU1.Address}}, keysOf(inventory.GetFaults()))
	})
}

func bytesRead(t *testing.T, g *vm.Guest, p *probe) (count int) {
	_, err := fmt.Sscanf(g.Read(fmt.Sprintf("/proc/%d/io", p.PID)), "rchar: %d", &count)
	require.NoError(t, err)
	return count
}
