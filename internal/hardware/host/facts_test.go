package host

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

type texts = map[string]string

func TestOSRelease(t *testing.T) {
	for content, want := range map[string]texts{
		"ID='rhel'\r\nVERSION_ID=\"9.4\"\r\n":   {"ID": "rhel", "VERSION_ID": "9.4", "VERSION_ID.major": "9", "VERSION_ID.minor": "4"},
		"\uFEFFID=cos\nVERSION_ID=113":          {"ID": "cos", "VERSION_ID": "113", "VERSION_ID.major": "113"},
		"VERSION_ID=1.26.1":                     {"VERSION_ID": "1.26.1", "VERSION_ID.major": "1", "VERSION_ID.minor": "26"},
		"VERSION_ID=v1.10.3":                    {"VERSION_ID": "v1.10.3"},
		"VERSION_ID=3.20_alpha":                 {"VERSION_ID": "3.20_alpha", "VERSION_ID.major": "3"},
		"# ID=no\nA=\nB=\"\"\nC=x=y\nD=\xff\nE": {"B": "", "C": "x=y", "D": "\uFFFD"},
	} {
		assert.Equal(t, want, newMachine(t, "etc/os-release", content).host().GetOsRelease(), content)
	}
}

func TestOSReleaseIsFoundInsideTheSysroot(t *testing.T) {
	for target, want := range (texts{"../opt/release": "linked", "/opt/release": "linked", "../../../../opt/release": "linked", "/etc/passwd": "fallback"}) {
		m := newMachine(t, "opt/release", "ID=linked", "usr/lib/os-release", "ID=fallback", "etc/hostname", "a")
		require.NoError(t, os.Symlink(target, m.path("etc/os-release")))
		assert.Equal(t, texts{"ID": want}, m.host().GetOsRelease(), target)
	}
}

func TestKernelVersion(t *testing.T) {
	for release, want := range map[string]texts{
		"6.6.72+":                         {"full": "6.6.72", "major": "6", "minor": "6", "revision": "72"},
		"5.14.0-427.13.1.el9_4.x86_64+rt": {"full": "5.14.0-427.13.1.el9_4.x86_64_rt", "major": "5", "minor": "14", "revision": "0"},
		"6.1-custom":                      {"full": "6.1-custom", "major": "6", "minor": "1", "revision": ""},
		"6.12.43+deb13-amd64":             {"full": "6.12.43_deb13-amd64"},
		"5.15.167.4-microsoft":            {"full": "5.15.167.4-microsoft"},
	} {
		kernel := newMachine(t, "proc/sys/kernel/osrelease", release).host().GetKernel()
		assert.Equal(t, release, kernel.GetRelease())
		assert.Equal(t, want, kernel.GetVersion())
	}
}

func zipped(t *testing.T, content string) []byte {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, err := writer.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return buffer.Bytes()
}

func TestTheKernelsOwnConfigComesFirst(t *testing.T) {
	m := newServer(t)
	m.set("lib/modules/"+sysfstest.KernelRelease+"/config", "CONFIG_HZ=250")
	assert.Equal(t, texts{"HZ": "250"}, m.host().GetKernel().GetConfig())
	require.NoError(t, os.WriteFile(m.path("proc/config.gz"), zipped(t, "CONFIG_HZ=100\n"), 0o644))
	assert.Equal(t, texts{"HZ": "100"}, m.host().GetKernel().GetConfig())
}

func lines(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

func TestOneBadFileSpoilsOnlyItsOwnFact(t *testing.T) {
	const config, builtin = "boot/config-" + sysfstest.KernelRelease, "lib/modules/" + sysfstest.KernelRelease + "/modules.builtin"
	for _, test := range []struct{ file, content, unknown, err string }{
		{"etc/os-release", "", "osRelease", "it has no KEY=value lines"},
		{"etc/os-release", lines(257, "K%d=1"), "osRelease", "more than 256 keys"},
		{"etc/os-release", "ID=" + strings.Repeat("x", maxOSRelease), "osRelease", "more than 65536 bytes"},
		{"etc/os-release", "FIFO", "osRelease", "not a regular file"},
		{"proc/modules", lines(4097, "m%d 1"), "kernel.modules", "more than 4096 modules"},
		{builtin, lines(16385, "m%d.ko"), "kernel.builtinModules", "more than 16384 modules"},
		{config, lines(32769, "CONFIG_%d=y"), "kernel.config", "more than 32768 options"},
		{config, "", "kernel.config", "it sets no option"},
		{"proc/config.gz", string(zipped(t, strings.Repeat("#", 2*maxConfig))), "kernel.config", "more than 1048576 bytes"},
		{"proc/config.gz", string(zipped(t, lines(100, "CONFIG_%d=y"))[:50]), "kernel.config", "unexpected EOF"},
		{"proc/cpuinfo", "vendor_id : GenuineIntel", "cpu.family cpu.flags cpu.model cpu.modelName cpu.vendorId", `it gives no number for "cpu family"`},
		{"sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "many", "memory.hugepages", `"many" is not a number`},
		{"sys/bus/usb/devices/1-1/idVendor", "FIFO", "usb", "not a regular file"},
		{"sys/block/nvme0n1/queue/rotational", "FIFO", "disks nonRotationalDisk", "not a regular file"},
	} {
		t.Run(test.err, func(t *testing.T) {
			m := newServer(t)
			if test.content == "FIFO" {
				require.NoError(t, os.Remove(m.path(test.file)))
				require.NoError(t, unix.Mkfifo(m.path(test.file), 0o644))
			} else {
				require.NoError(t, os.WriteFile(m.path(test.file), []byte(test.content), 0o644))
			}
			for range 2 {
				host, unreadable := m.read()
				assert.Equal(t, strings.Fields(test.unknown), host.GetUnknown())
				assert.Equal(t, []string{test.file + ": " + test.err}, unreadable)
			}
		})
	}
}

func TestSwitchesInSysfs(t *testing.T) {
	host := newMachine(t,
		"sys/fs/selinux/enforce", "1", "sys/devices/virtual/misc/kvm/dev", "10:232",
		"sys/bus/nd/devices/dax0.0/devtype", "nd_dax", "sys/bus/nd/devices/dax0.0/mode", "devdax", "sys/bus/nd/devices/ndbus0/uevent", "",
		"sys/bus/node/devices/node0/cpulist", "0", "sys/kernel/mm/hugepages/hugepages-64kB/nr_hugepages", "3",
	).host()
	assertJSON(t, `{"selinux": true, "kvm": true}`, host.GetKernel())
	assertJSON(t, `{"numaNodes": 1, "hugepages": {"64Ki": "3"},
		"nv": [{"name": "dax0.0", "devtype": "nd_dax", "mode": "devdax"}, {"name": "ndbus0"}]}`, host.GetMemory())
	assert.False(t, newMachine(t, "sys/fs/selinux/enforce", "0").host().GetKernel().GetSelinux(), "it is permissive")
}

func TestAVolumeCountsAsNonRotationalButIsNotListed(t *testing.T) {
	m := newMachine(t)
	require.NoError(t, m.AddDisk("devices/pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0/block/sda", true))
	m.set("sys/block/sda/queue/zoned", "host-managed", "sys/block/sda/queue/nr_zones", "55880", "sys/block/sda/queue/dax", "0")
	assert.False(t, m.host().GetNonRotationalDisk())

	require.NoError(t, m.AddDisk("devices/virtual/block/zram0", false))
	host := m.host()
	assert.True(t, host.GetNonRotationalDisk())
	require.Len(t, host.GetDisks(), 1)
	assertJSON(t, `{"name": "sda", "rotational": true, "dax": false, "zoned": "host-managed", "zones": 55880}`, host.GetDisks()[0])
}

func TestAUSBDeviceIsListedForEachClassOfItsInterfaces(t *testing.T) {
	const camera = usbFolder + "/1-2/"
	host := newMachine(t,
		camera+"idVendor", "046d", camera+"idProduct", "0825", camera+"bDeviceClass", "00", camera+"serial", "A1",
		camera+"1-2:1.0/bInterfaceClass", "0e", camera+"1-2:1.1/bInterfaceClass", "0e", camera+"1-2:1.2/bInterfaceClass", "01",
		usbFolder+"/1-2:1.0/bInterfaceClass", "0e", usbFolder+"/1-3/uevent", "it is being unplugged",
	).host()
	require.Len(t, host.GetUsb(), 2)
	assertJSON(t, `{"usbClass": "01", "vendorId": "046d", "deviceId": "0825", "serial": "A1"}`, host.GetUsb()[0])
	assertJSON(t, `{"usbClass": "0e", "vendorId": "046d", "deviceId": "0825", "serial": "A1"}`, host.GetUsb()[1])
}
