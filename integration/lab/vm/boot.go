//go:build lab

// Package vm boots the lab's guest in qemu, runs programs in it and breaks its hardware. An error in one of its helpers
// fails the test, and whatever a test starts ends with it.
package vm

import (
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// timeout is how long the guest may take over a boot or a request before the test fails.
const timeout = 2 * testenv.Timeout

// kernelArguments include no_timer_check, without which the kernel can panic at boot if the host is busy.
const kernelArguments = "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off cryptomgr.notests intel_iommu=on iommu=pt printk.devkmsg=on"

// Guest is a running machine, with the devices in this package's variables. Its NICs are up, and have no addresses.
type Guest struct {
	t       testing.TB
	agent   *rpc.Client
	monitor *monitor
}

// Boot starts a guest that lasts until the test ends. If the test has failed, the guest's console is shown.
func (p Packages) Boot(t testing.TB, kernel Suite) *Guest {
	t.Helper()
	vmlinuz, err := p.kernelFile(kernel, "boot/vmlinuz-*")
	require.NoError(t, err)
	archive, err := p.writeImage(t.Context(), kernel, t.TempDir())
	require.NoError(t, err)
	initramfs := filepath.Join(t.TempDir(), "initramfs")
	require.NoError(t, os.WriteFile(initramfs, archive, 0o600))

	agent, agentEnd := socketPair(t)
	qmp, qmpEnd := socketPair(t)
	qemu := exec.Command(p.library(loader), append([]string{
		"--library-path", strings.Join(p.libraryFolders(), ":"), p.program("usr/bin/qemu-system-x86_64"),
		"-L", p.program("usr/share/qemu"), "-L", p.program("usr/share/seabios"),
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-kernel", vmlinuz, "-initrd", initramfs, "-append", kernelArguments,
		"-chardev", "socket,id=agent,fd=3", "-chardev", "socket,id=qmp,fd=4", "-mon", "qmp,mode=control",
	}, append(hardware(), "-device", "virtio-serial-pci,bus=pcie.0", "-device", "virtserialport,chardev=agent")...)...)
	qemu.Env = []string{"QEMU_MODULE_DIR=" + p.program("usr/lib/x86_64-linux-gnu/qemu")}
	qemu.ExtraFiles = []*os.File{agentEnd, qmpEnd}
	start(t, qemu)

	require.NoError(t, agent.SetReadDeadline(time.Now().Add(timeout)))
	_, err = agent.Read(make([]byte, 1))
	require.NoError(t, err, "the guest did not boot")
	require.NoError(t, agent.SetReadDeadline(time.Time{}))

	g := &Guest{t: t, agent: rpc.NewClient(agent), monitor: newMonitor(qmp)}
	require.NoError(t, g.monitor.execute("qmp_capabilities", struct{}{}))
	g.IP("link set lo up")
	for _, nic := range NICs {
		g.bringUp(nic)
	}
	g.AwaitCarrier(true, NICs...)
	return g
}

// For returns the same guest for use by another test, such as a subtest.
func (g *Guest) For(t testing.TB) *Guest {
	shared := *g
	shared.t = t
	return &shared
}

func socketPair(t testing.TB) (ours net.Conn, theirs *os.File) {
	t.Helper()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	file := os.NewFile(uintptr(fds[0]), "socket")
	defer file.Close()
	ours, err = net.FileConn(file)
	require.NoError(t, err)
	t.Cleanup(func() { _ = ours.Close() })
	return ours, os.NewFile(uintptr(fds[1]), "socket")
}

// start starts qemu, which dies with the test's process. It closes this process's copies of the extra files, so that a
// read from qemu fails as soon as that has exited.
func start(t testing.TB, qemu *exec.Cmd) {
	t.Helper()
	var console strings.Builder
	qemu.Stdout, qemu.Stderr = &console, &console
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Pdeathsig fires when the forking thread ends, so hold on to that thread.
		runtime.LockOSThread()
		defer close(exited)
		started <- qemu.Start()
		_ = qemu.Wait()
	}()
	err := <-started
	for _, file := range qemu.ExtraFiles {
		_ = file.Close()
	}
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = qemu.Process.Kill()
		<-exited
		if t.Failed() {
			t.Logf("qemu and the guest's console said:\n%s", &console)
		}
	})
}
