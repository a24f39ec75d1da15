//go:build linux

package fleet

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/api/v1alpha1"
	"github.com/nodemuster/nodemuster/integration/bench/mixed"
	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const isolatedVariable = "NODEMUSTER_BENCH_ISOLATED"

// BenchmarkFaultToTaint breaks a synthetic tree under a real probe that never polls, has the kernel
// announce a link change, and times from there to the taint. It runs itself again in a network
// namespace, so that the link is not one of the host's.
func BenchmarkFaultToTaint(b *testing.B) {
	if os.Getenv(isolatedVariable) == "" {
		again := exec.CommandContext(b.Context(), "/proc/self/exe", "-test.run=^$", "-test.bench=^"+b.Name()+"$", "-test.benchtime=1x")
		again.Env, again.Stdout, again.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
		again.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		require.NoError(b, again.Run())
		b.ReportMetric(0, "ns/op")
		return
	}
	setLoopback := func(args ...string) {
		require.NoError(b, exec.CommandContext(b.Context(), "ip", append([]string{"link", "set", "lo"}, args...)...).Run())
	}
	setLoopback("up")

	f := newFixture(b, 1, 0)
	f.Apply(testenv.Manifest(v1alpha1.KindReadinessRule, "whole", `taint: {key: `+gateKey+`, effect: NoSchedule}, checks: [
		{name: all, expression: 'size(missing) == 0 && nics.all(n, n.nic.rdmaPorts.all(p, p.active))'}]`))
	tree := testenv.WriteMachine(b, sysfstest.GPUServer())
	planner, _ := f.StartServices()
	f.StartProbe(mixed.Name(0), "--planner="+planner.Address, "--sysroot="+tree.Root, "--scan-interval=1h")

	mtu := 60000
	announce := func(tainted bool) time.Duration {
		mtu++
		began := time.Now()
		setLoopback("mtu", strconv.Itoa(mtu))
		f.await(func() bool { return f.nodes[mixed.Name(0)].tainted == tainted })
		defer time.Sleep(time.Second) // Events that follow closely are coalesced.
		return time.Since(began)
	}
	announce(false)
	for name, fault := range map[string]struct {
		address string
		cause   func(string) error
	}{"link": {sysfstest.InfiniBandAddress(0), tree.PortDown}, "gpu": {sysfstest.GPUAddress(0), tree.FallOffBus}} {
		var waits []time.Duration
		for range 5 {
			require.NoError(b, fault.cause(fault.address))
			waits = append(waits, announce(true))
			require.NoError(b, tree.Restore(fault.address))
			announce(false)
		}
		reportPercentiles(b, name, waits)
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLogLineToTaint appends a fatal Xid to the log that a real probe follows, and times from there to the taint.
// It accepts each fault before it logs the next.
func BenchmarkLogLineToTaint(b *testing.B) {
	f, name := newFixture(b, 1, 0), mixed.Name(0)
	f.Apply(testenv.Manifest(v1alpha1.KindReadinessRule, "health", `taint: {key: `+gateKey+`, effect: NoSchedule}, checks: [
		{name: no-faults, expression: '!faults.exists(f, f.severity == "Fatal")'}]`))
	tree, log := testenv.WriteMachine(b, sysfstest.GPUServer()), testenv.NewKernelLog(b)
	planner, _ := f.StartServices()
	f.StartProbe(name, "--planner="+planner.Address, "--sysroot="+tree.Root, "--kernel-log="+log.Path)
	awaitTaint := func(tainted bool) { f.await(func() bool { return f.nodes[name].tainted == tainted }) }
	awaitTaint(false)

	// The probe reports a fault that is new to it at once, and may delay one that it has reported before.
	for _, round := range []string{"new", "repeated"} {
		var waits []time.Duration
		for _, number := range []int{48, 79, 119} {
			for gpu := range 8 {
				time.Sleep(300 * time.Millisecond) // Lines that follow closely are coalesced.
				began := time.Now()
				log.Xid(sysfstest.GPUAddress(gpu), number, "a fatal error")
				awaitTaint(true)
				waits = append(waits, time.Since(began))
				f.Muster("accept", name)
				awaitTaint(false)
			}
		}
		slices.Sort(waits)
		b.ReportMetric(waits[len(waits)/2].Seconds()*1000, round+"-p50-ms")
		b.ReportMetric(waits[len(waits)-1].Seconds()*1000, round+"-max-ms")
	}
	b.ReportMetric(0, "ns/op")
}
