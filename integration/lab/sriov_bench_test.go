//go:build lab

package lab

import (
	"fmt"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodemuster/nodemuster/integration/lab/vm"
)

// BenchmarkPolicyToPublished times from an edit of the policy until the Node publishes all seven functions of one adapter.
// Before each edit it makes the same writes itself, with the probe and the provisioner paused, for the kernel's own time.
func BenchmarkPolicyToPublished(b *testing.B) {
	c, g := startSRIOVCluster(b), boot(b)
	b.Run("count", func(b *testing.B) {
		measurePolicy(b, c.join(b, g.For(b)), "numVfs: 7", func() { g.For(b).Write(numVFs, "7") })
	})
	b.Run("count, MTU and vfio-pci", func(b *testing.B) {
		g := g.For(b)
		measurePolicy(b, c.join(b, g), "numVfs: 7, mtu: 9000, driver: vfio-pci", func() {
			g.Write(nic1MTU, "9000")
			g.Write(numVFs, "7")
			for i := range 7 {
				g.Bind(vm.NIC1.VF(i), "vfio-pci")
			}
		})
	})
}

func measurePolicy(b *testing.B, n *sriovNode, sriov string, sameWrites func()) {
	n.startProvisioner()
	selectNIC1 := fmt.Sprintf("device.pciAddress == %q", vm.NIC1.Address)
	signal := func(signal syscall.Signal) { n.probe.Signal(signal); n.provisioner.Signal(signal) }
	reset := func() {
		n.g.Write(numVFs, "0")
		n.g.Write(nic1MTU, "1500")
		n.g.AwaitCarrier(true, vm.NIC1)
	}

	var kernel time.Duration
	for b.Loop() {
		b.StopTimer()
		n.applySelecting(selectNIC1, "numVfs: 0")
		n.awaitPublished(0)
		signal(syscall.SIGSTOP)
		reset()
		began := time.Now()
		sameWrites()
		kernel += time.Since(began)
		reset()
		signal(syscall.SIGCONT)
		n.probe.catchUp(n.g)
		n.CatchUp(n.planner)
		b.StartTimer()

		n.applySelecting(selectNIC1, sriov)
		n.AwaitNodes("its functions", func(node *corev1.Node) bool { return published(node) == 7 }, sriovNodeName)

		b.StopTimer()
		n.awaitPublished(7)
		b.StartTimer()
	}
	b.ReportMetric(kernel.Seconds()/float64(b.N), "kernel-s")
	b.ReportMetric((b.Elapsed()-kernel).Seconds()/float64(b.N), "beyond-kernel-s")

	// The guest's CPU is emulated, so only the memory says much about a real machine.
	resident := regexp.MustCompile(`VmRSS:\s*(\d+) kB`).FindStringSubmatch(n.g.Read(fmt.Sprintf("/proc/%d/status", n.provisioner.PID)))
	require.NotNil(b, resident)
	kiB, err := strconv.ParseFloat(resident[1], 64)
	require.NoError(b, err)
	b.ReportMetric(kiB/1024, "provisioner-MiB")
}
