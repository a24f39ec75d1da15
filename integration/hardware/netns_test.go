//go:build netns && linux

package hardware

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/services/probe"
)

const isolatedVariable = "NODEMUSTER_TEST_ISOLATED"

// TestMain runs the tests again in new network and mount namespaces, so that they never touch the host's.
func TestMain(m *testing.M) {
	if os.Getenv(isolatedVariable) != "" {
		os.Exit(m.Run())
	}
	command := exec.Command("/proc/self/exe", os.Args[1:]...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		command.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "in new namespaces:", err)
		os.Exit(1)
	}
}

func ip(t *testing.T, commands ...string) {
	t.Helper()
	command := exec.Command("ip", "-batch", "-")
	command.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func mount(t *testing.T, source, target, filesystem string, flags uintptr) {
	t.Helper()
	require.NoError(t, syscall.Mount(source, target, filesystem, flags, ""))
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(target, syscall.MNT_DETACH)) })
}

// liveMachine returns a sysroot with this namespace's real sysfs, in which the
// PCI bus is replaced by one NIC for each of the veths nic0, nic1 and so on.
func liveMachine(t *testing.T, nics int) (sysroot string) {
	t.Helper()
	sysroot = t.TempDir()
	require.NoError(t, (&sysfstest.Tree{Root: sysroot}).SetFile("etc/os-release", "ID=test"))
	sys := filepath.Join(sysroot, "sys")
	require.NoError(t, os.Mkdir(sys, 0o755))
	mount(t, "sysfs", sys, "sysfs", syscall.MS_RDONLY|syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC)

	tree, err := sysfstest.Machine{}.Write(t.TempDir())
	require.NoError(t, err)
	bus := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(bus, "pci/devices"), 0o755))
	for i := range nics {
		name, address := fmt.Sprint("nic", i), fmt.Sprintf("0000:%02x:00.0", i)
		ip(t, "link add "+name+" type veth peer name far"+name, "link set far"+name+" up", "link set "+name+" up")
		t.Cleanup(func() { ip(t, "link delete "+name) })
		require.NoError(t, tree.Add(sysfstest.Device{Address: address, VendorID: "8086", DeviceID: "1563", ClassID: "0200"}))
		require.NoError(t, os.Mkdir(tree.Path(address, "net"), 0o755))
		require.NoError(t, os.Symlink(filepath.Join(sys, "class/net", name), tree.Path(address, "net", name)))
		require.NoError(t, os.Symlink(tree.Path(address), filepath.Join(bus, "pci/devices", address)))
	}
	mount(t, bus, filepath.Join(sys, "bus"), "", syscall.MS_BIND)
	return sysroot
}

func TestLinkEventCausesARescan(t *testing.T) {
	scanner, err := scan.New(liveMachine(t, 1))
	require.NoError(t, err)
	events := probe.KernelEvents(t.Context())
	monitor, err := probe.NewMonitor(scanner.Scan)
	require.NoError(t, err)
	go monitor.Run(t.Context(), time.Hour, events)

	awaitState := func(state string) {
		for {
			inventory, changed := monitor.Feed().Latest()
			require.True(t, inventory.GetComplete(), "an incomplete scan would be retried without any event")
			if inventory.GetDevices()[0].GetNic().GetInterfaces()[0].GetState() == state {
				return
			}
			select {
			case <-changed:
			case <-time.After(time.Minute):
				require.FailNow(t, "no scan showed the link "+state)
			}
		}
	}
	awaitState("up")
	ip(t, "link set nic0 down")
	awaitState("down")
	ip(t, "link set nic0 up")
	awaitState("up")
}

func TestLiveScanHasBootAndAddresses(t *testing.T) {
	sysroot := liveMachine(t, 1)
	ip(t, "address add 2001:db8::7/64 dev nic0 nodad", "address add 192.0.2.7/24 dev nic0")
	inventory, err := scan.Once(sysroot)
	require.NoError(t, err)

	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	require.NoError(t, err)
	assert.Equal(t, string(bootID), inventory.GetBootId()+"\n")
	assert.WithinRange(t, inventory.GetBootTime().AsTime(), time.Unix(1, 0), time.Now())
	assert.Equal(t, []string{"192.0.2.7/24", "2001:db8::7/64"}, inventory.GetDevices()[0].GetNic().GetInterfaces()[0].GetAddresses())
}

func TestPrimary(t *testing.T) {
	for name, test := range map[string]struct {
		setup []string
		want  []bool
	}{
		"no default route": {[]string{"route add 192.0.2.0/24 dev nic0"}, []bool{false, false, false}},
		"the best of several": {
			[]string{"route add default dev nic0 metric 200", "route add default dev nic1 metric 100", "route add ::/0 dev nic2"},
			[]bool{false, true, false},
		},
		"another table's is not the node's": {
			[]string{"route add default dev nic0 table 100", "route add default dev nic1 metric 100"},
			[]bool{false, true, false},
		},
		"IPv6 alone":       {[]string{"route add ::/0 dev nic2"}, []bool{false, false, true}},
		"equal-cost paths": {[]string{"route add default nexthop dev nic0 nexthop dev nic2"}, []bool{true, false, true}},
		"an IPv6 gateway for IPv4": {
			[]string{"route add 0.0.0.0/0 via inet6 fe80::1 dev nic1", "route add ::/0 dev nic2"},
			[]bool{false, true, false},
		},
		"a live route beats a better one whose link is down": {
			[]string{"link set farnic0 down", "route add default dev nic0 metric 100", "route add default dev nic1 metric 200"},
			[]bool{false, true, false},
		},
		"the best stays when every link is down": {
			[]string{"link set farnic0 down", "link set farnic1 down", "route add default dev nic0 metric 100", "route add default dev nic1 metric 200"},
			[]bool{true, false, false},
		},
		"through a bridge": {
			[]string{"link add upper up type bridge", "link set nic0 master upper", "link set nic1 master upper", "route add default dev upper"},
			[]bool{true, true, false},
		},
		"not a NIC that left a bridge its MAC address": {
			[]string{
				"link set nic0 address 02:00:00:00:00:01", "link add upper address 02:00:00:00:00:01 up type bridge",
				"link set nic1 master upper", "route add default dev upper",
			},
			[]bool{false, true, false},
		},
		"through two layers": {
			[]string{
				"link add upper up type bridge", "link set nic1 master upper", "link set nic2 master upper",
				"link add top link upper up type macvlan", "route add default dev top",
			},
			[]bool{false, true, true},
		},
		"through a switch that only borrows its uplink's MAC address": {
			[]string{
				"link set nic1 address 02:00:00:00:00:01", "link add upper address 02:00:00:00:00:01 up type bridge", "route add default dev upper",
			},
			[]bool{false, true, false},
		},
	} {
		t.Run(name, func(t *testing.T) {
			sysroot := liveMachine(t, len(test.want))
			ip(t, test.setup...)
			if strings.Contains(strings.Join(test.setup, " "), "upper") {
				t.Cleanup(func() { ip(t, "link delete upper") })
			}
			inventory, err := scan.Once(sysroot)
			require.NoError(t, err)
			assert.Empty(t, inventory.GetUnreadable())
			var got []bool
			for _, device := range inventory.GetDevices() {
				got = append(got, device.GetNic().GetPrimary())
			}
			assert.Equal(t, test.want, got)
		})
	}
}

// The tests' /sys is still the host's, so they see what a pod without hostNetwork sees.
func TestPodsNetworkIsNotTakenForTheHosts(t *testing.T) {
	ip(t, "link add eth0 up type bridge", "address add 192.0.2.7/24 dev eth0", "route add default dev eth0")
	t.Cleanup(func() { ip(t, "link delete eth0") })
	inventory, err := scan.Once("/")
	require.NoError(t, err)

	assert.Contains(t, fmt.Sprint(inventory.GetUnreadable()), "another network namespace")
	for _, device := range inventory.GetDevices() {
		assert.False(t, device.GetNic().GetPrimary())
		for _, iface := range device.GetNic().GetInterfaces() {
			assert.Empty(t, iface.GetAddresses())
		}
	}
}
