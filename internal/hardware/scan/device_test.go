package scan

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

func TestDeviceThatVanishesOnceIdentified(t *testing.T) {
	tree, err := sysfstest.SRIOVHost().Write(t.TempDir())
	require.NoError(t, err)
	scanner, err := New(tree.Root)
	require.NoError(t, err)
	first := "0000:3b:00.0"
	onOpen(t, first+"/config", func() { assert.NoError(t, tree.Remove(first)) })

	p := scanner.readDevices()
	assert.NotEqual(t, first, p.devices()[0].GetPciAddress(), "it must not pass for a NIC without ports")
	assert.True(t, p.sys.errs.incomplete)
	require.Len(t, p.sys.errs.unreadable, 1)
	assert.Equal(t, "vanished during the scan", p.sys.errs.unreadable[0].GetError())
	listed := p.bus.report()[0]
	assert.Equal(t, []string{first, "", "0200"}, []string{listed.GetPciAddress(), listed.GetVendorId(), listed.GetPciClass()})
}

// onOpen calls do before each file whose path ends in suffix is opened.
func onOpen(t *testing.T, suffix string, do func()) {
	t.Cleanup(func() { open = unix.Openat })
	open = func(dirfd int, path string, mode int, perm uint32) (int, error) {
		if strings.HasSuffix(path, suffix) {
			do()
		}
		return unix.Openat(dirfd, path, mode, perm)
	}
}

func TestBlockedReadHidesOnlyItsOwnFields(t *testing.T) {
	nic := sysfstest.InfiniBandAddress(0)
	for file, want := range map[string][]string{
		"config":                          {"link", "responding"},
		"sriov_numvfs":                    {"nic.numVfs"},
		"net/ib0/speed":                   {"nic.interfaces"},
		"infiniband/mlx5_0/ports/1/state": {"nic.rdmaDevices", "nic.rdmaPorts"},
	} {
		t.Run(file, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tree, err := sysfstest.GPUServer()[2:6].Write(t.TempDir())
				require.NoError(t, err)
				scanner, err := New(tree.Root)
				require.NoError(t, err)
				release := make(chan struct{})
				var reads atomic.Int32
				onOpen(t, nic+"/"+file, func() { reads.Add(1); <-release })

				for range 3 {
					inventory, err := scanner.Scan()
					require.NoError(t, err)
					assert.False(t, inventory.GetComplete())
					require.Len(t, inventory.GetUnreadable(), 1)
					assert.Contains(t, inventory.GetUnreadable()[0].GetError(), "no answer within 500ms")
					unknown := map[string][]string{}
					for _, device := range inventory.GetDevices() {
						unknown[device.GetPciAddress()] = device.GetUnknown()
					}
					assert.Equal(t, map[string][]string{
						nic: want, sysfstest.InfiniBandAddress(1): nil, sysfstest.GPUAddress(0): nil, sysfstest.GPUAddress(1): nil,
					}, unknown)
				}
				assert.EqualValues(t, 1, reads.Load())

				close(release)
				synctest.Wait()
				inventory, err := scanner.Scan()
				require.NoError(t, err)
				assert.True(t, inventory.GetComplete())
			})
		})
	}
}

func TestLiveCountOfVFsComesFromLinks(t *testing.T) {
	for name, test := range map[string]struct {
		links []string
		host  *network
		want  *int32
	}{
		"there are none":             {nil, &network{}, new(int32(0))},
		"there are two":              {[]string{"virtfn0", "virtfn1"}, &network{}, new(int32(2))},
		"the first has been removed": {[]string{"virtfn1"}, &network{}, nil},
		"netlink does not answer":    {[]string{"virtfn0"}, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := folder{path: t.TempDir(), errs: &scanErrors{}}
			for _, link := range test.links {
				require.NoError(t, os.Symlink("../vf", dir.path+"/"+link))
			}
			onOpen(t, "sriov_numvfs", func() { t.Error("reading sriov_numvfs takes the device's lock") })
			assert.Equal(t, test.want, countVirtfnLinks(dir, test.host, nil))
			assert.Equal(t, test.want == nil, dir.errs.incomplete)
		})
	}
}

func TestNoNamesWithoutADatabase(t *testing.T) {
	wanted := map[model]modelName{{"10de", "2330"}: {}}
	lookUpNames(wanted, t.TempDir())
	assert.Equal(t, map[model]modelName{{"10de", "2330"}: {}}, wanted)
}

func TestAProductIsNamedOnlyUnderItsOwnVendor(t *testing.T) {
	wanted := map[model]modelName{{"10de", "2330"}: {}, {"10de", "0002"}: {}, {"15b3", "1021"}: {}, {"ffff", "2330"}: {}}
	findNames(wanted, strings.NewReader(`10de  NVIDIA
# 0002  a comment
	2330  H100
		0002 2330  a subsystem
10df  Another vendor
	0002  Its product
15b3  Mellanox
	1021  ConnectX-7
C 02  Network controller
	1021  not a product
`))
	assert.Equal(t, map[model]modelName{
		{"10de", "2330"}: {"NVIDIA", "H100"}, {"10de", "0002"}: {vendor: "NVIDIA"}, {"15b3", "1021"}: {"Mellanox", "ConnectX-7"}, {"ffff", "2330"}: {},
	}, wanted)
}
