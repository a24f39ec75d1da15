package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"buf.build/go/protovalidate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// machine is a copy of a host, with a Reader of it.
type machine struct {
	*sysfstest.Tree
	t      *testing.T
	reader *Reader
	now    time.Time
}

// newMachine writes files, given as names and contents in turn.
func newMachine(t *testing.T, files ...string) *machine {
	root := t.TempDir()
	m := &machine{Tree: &sysfstest.Tree{Root: root}, t: t, reader: NewReader(sysroot.Root{Path: root}), now: time.Now()}
	m.set(files...)
	return m
}

func newServer(t *testing.T) *machine {
	m := newMachine(t)
	require.NoError(t, m.AddHost())
	return m
}

func (m *machine) set(files ...string) {
	for pair := range slices.Chunk(files, 2) {
		require.NoError(m.t, m.SetFile(pair[0], pair[1]))
	}
}

func (m *machine) path(name string) string { return filepath.Join(m.Root, name) }

// read also checks that a planner would accept the result.
func (m *machine) read() (host *pb.Host, unreadable []string) {
	host, errs := m.reader.Read(m.now)
	require.NoError(m.t, protovalidate.Validate(host))
	_, err := proto.Marshal(&pb.Inventory{Host: host, Unreadable: errs})
	require.NoError(m.t, err)
	for _, err := range errs {
		unreadable = append(unreadable, err.GetSubject()+": "+err.GetError())
	}
	return host, unreadable
}

// host reads a machine on which nothing is unknown.
func (m *machine) host() *pb.Host {
	host, unreadable := m.read()
	require.Empty(m.t, unreadable)
	require.Empty(m.t, host.GetUnknown())
	return host
}

func assertJSON(t *testing.T, want string, got proto.Message) {
	t.Helper()
	assert.JSONEq(t, want, protojson.Format(got))
}

func TestServer(t *testing.T) {
	assertJSON(t, `{
		"osRelease": {"PRETTY_NAME": "Ubuntu 24.04.1 LTS", "ID": "ubuntu", "ID_LIKE": "debian",
			"VERSION_ID": "24.04", "VERSION_ID.major": "24", "VERSION_ID.minor": "04"},
		"kernel": {"release": "6.8.0-52-generic", "version": {"full": "6.8.0-52-generic", "major": "6", "minor": "8", "revision": "0"},
			"modules": ["ib_uverbs", "nvidia", "rdma_ucm"], "builtinModules": ["dm-mod", "ext4"],
			"config": {"NO_HZ": "y", "NO_HZ_FULL": "y", "HZ": "1000", "INFINIBAND": "m", "DEFAULT_HOSTNAME": "(none)"}},
		"cpu": {"vendorId": "AMD", "family": 25, "model": 17, "modelName": "AMD EPYC 9654 96-Core Processor",
			"flags": ["avx2", "avx512f", "fpu", "sse2"], "multithreading": true, "sockets": 2},
		"memory": {"numaNodes": 2, "hugepages": {"2Mi": "512", "1Gi": "0"}},
		"disks": [{"name": "nvme0n1", "rotational": false}], "nonRotationalDisk": true,
		"usb": [{"usbClass": "ef", "vendorId": "0b1f", "deviceId": "03ee"}],
		"dmi": {"sys_vendor": "Example Systems", "product_name": "G8"},
		"absent": ["cpu.avx10Version", "cpu.features", "cpu.hypervisor"]}`, newServer(t).host())
}

func TestAnEmptyCopyLacksWhatEveryMachineHas(t *testing.T) {
	assert.Equal(t, strings.Fields(`cpu.avx10Version cpu.family cpu.features cpu.flags cpu.hypervisor cpu.model cpu.modelName
		cpu.multithreading cpu.sockets cpu.vendorId disks dmi kernel.builtinModules kernel.config kernel.modules kernel.release
		kernel.version memory.numaNodes memory.swap nonRotationalDisk osRelease`), newMachine(t).host().GetAbsent())
}

func TestAValueThatAPlannerWouldRefuseIsUnknown(t *testing.T) {
	m := newServer(t)
	m.set("etc/os-release", strings.Repeat("K", 4097)+"=v")
	host, unreadable := m.read()
	assert.Equal(t, []string{"osRelease"}, host.GetUnknown())
	assert.Equal(t, []string{"host.osRelease: os_release[0].key: must be at most 4096 bytes"}, unreadable)
}

func TestEveryFieldBelongsToOneFact(t *testing.T) {
	var want, got []string
	var walk func(string, protoreflect.FieldDescriptors)
	walk = func(prefix string, fields protoreflect.FieldDescriptors) {
		for i := range fields.Len() {
			if field := fields.Get(i); field.Message() != nil && field.Cardinality() != protoreflect.Repeated {
				walk(field.JSONName()+".", field.Message().Fields())
			} else {
				want = append(want, prefix+field.JSONName())
			}
		}
	}
	walk("", (&pb.Host{}).ProtoReflect().Descriptor().Fields())
	for _, f := range newMachine(t).reader.facts {
		got = append(got, f.fields...)
	}
	assert.ElementsMatch(t, want, append(got, "unknown", "absent"))
}

func TestAFactThatHasGoneIsUnknownUntilItReturns(t *testing.T) {
	m := newServer(t)
	before := m.host()
	require.NoError(t, os.Remove(m.path("etc/os-release")))
	host, unreadable := m.read()
	assert.Equal(t, []string{"osRelease"}, host.GetUnknown())
	assert.Empty(t, host.GetOsRelease())
	assert.Equal(t, []string{"etc/os-release: no such file or directory"}, unreadable)
	assert.Same(t, before.GetKernel(), host.GetKernel())

	require.NoError(t, m.AddHost())
	assert.True(t, proto.Equal(before, m.host()))
}

func TestOnlyWhatChangesIsReplaced(t *testing.T) {
	m := newServer(t)
	before := m.host()
	m.set("proc/modules", "nvidia 54386688 99 - Live 0x0\nrdma_ucm 32768 7 - Live 0x0\nib_uverbs 192512 9 - Live 0x0",
		"sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "520", "sys/kernel/mm/hugepages/hugepages-2048kB/surplus_hugepages", "8")
	for _, volume := range []string{
		"devices/virtual/block/loop3", "devices/virtual/block/dm-7", "devices/rbd/0/block/rbd0", "devices/pci0000:f0/0000:f0:01.0/nvme/nvme0/nvme0c0n1",
		"devices/platform/host3/session1/target3:0:0/3:0:0:1/block/sdc", "devices/virtual/nvme-subsystem/nvme-subsys4/nvme4n1",
	} {
		require.NoError(t, m.AddDisk(volume, false))
	}
	require.NoError(t, os.Symlink("../../nvme-fabrics/ctl/nvme4", m.path("sys/devices/virtual/nvme-subsystem/nvme-subsys4/nvme4")))
	assert.Same(t, before, m.host(), "pods came, and counters moved")

	m.set("proc/swaps", "Filename Type\n/swap.img file 1024 0 -2")
	after := m.host()
	assert.True(t, after.GetMemory().GetSwap())
	assert.False(t, before.GetMemory().GetSwap())
	assert.Same(t, before.GetKernel(), after.GetKernel())
	assert.Same(t, before.GetCpu(), after.GetCpu())
}

func TestHowOftenAFactIsRead(t *testing.T) {
	for name, test := range map[string]struct {
		interval time.Duration
		err      error
		want     int
	}{
		"at every scan":                      {everyScan, nil, 18},
		"every minute":                       {minutely, nil, 3},
		"once":                               {once, nil, 1},
		"every minute while it is absent":    {once, fs.ErrNotExist, 3},
		"at every scan while the read fails": {once, errors.New("broken"), 18},
	} {
		t.Run(name, func(t *testing.T) {
			reads := 0
			reader := Reader{facts: []*fact{{fields: []string{"dmi"}, interval: test.interval, read: func() (*pb.Host, error) {
				reads++
				return &pb.Host{}, test.err
			}}}}
			for start, scan := time.Now(), 0; scan < 18; scan++ {
				reader.Read(start.Add(time.Duration(scan) * 10 * time.Second))
			}
			assert.Equal(t, test.want, reads)
		})
	}
}

func TestAReadThatHangsHoldsUpNoOtherAndIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, release, reads := newServer(t), make(chan struct{}), 0
		first := m.reader.facts[0]
		read := first.read
		first.read = func() (*pb.Host, error) {
			reads++
			<-release
			return read()
		}
		for range 2 {
			host, unreadable := m.read()
			assert.Equal(t, []string{"osRelease"}, host.GetUnknown())
			assert.Equal(t, []string{"host.osRelease: no answer within 500ms"}, unreadable)
			assert.Equal(t, sysfstest.KernelRelease, host.GetKernel().GetRelease())
		}
		close(release)
		synctest.Wait()
		assert.Equal(t, "ubuntu", m.host().GetOsRelease()["ID"])
		assert.Equal(t, 1, reads)
	})
}
