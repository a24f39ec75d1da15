package sriov_test

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// A plain copy has no virtfn links and no folders for drivers.
func TestReadPlainCopy(t *testing.T) {
	tree, err := sysfstest.SRIOVHost().Write(t.TempDir())
	require.NoError(t, err)
	host, err := sriov.Open(tree.Root, sriov.Options{})
	require.NoError(t, err)
	state, err := host.Read(t.Context(), port0)
	require.NoError(t, err)
	function := func(address, name string) sriov.Function {
		return sriov.Function{Address: address, Driver: own, Interfaces: []sriov.Interface{{Name: name, MTU: 1500}}}
	}
	assert.Equal(t, sriov.State{
		PF: function(port0, "ens1f0"), TotalVFs: 8, NumVFs: 4, IOMMU: true, CannotProbe: true, Drivers: []string{own, vfio},
		VFs: []sriov.Function{function(vf0, "ens1f0v0"), function(vf1, "ens1f0v1"), function(vf2, "ens1f0v2"), {Address: "0000:3b:01.3", Driver: vfio}},
	}, state)

	_, err = host.Read(t.Context(), "0000:99:00.0")
	requireProblem(t, err, sriov.NotFound, "the device is not on the PCI bus")
	_, err = host.Read(t.Context(), "../x")
	requireProblem(t, err, sriov.Invalid, `"../x" is not a PCI address`)
	require.NoError(t, tree.Set(port0, "sriov_numvfs", "many"))
	_, err = host.Read(t.Context(), port0)
	requireProblem(t, err, sriov.Unreadable, "read "+numVFs+": invalid syntax")
	_, err = sriov.Open(t.TempDir(), sriov.Options{})
	require.ErrorContains(t, err, "must be the folder that holds sys/")
}

func TestUse(t *testing.T) {
	type tree = *sysfstest.Tree
	link := func(name string) func(tree) error {
		return func(t tree) error { return os.Symlink("../br0", t.Path(vf1, "net/ens1f0v1", name)) }
	}
	for name, c := range map[string]struct {
		change func(tree) error
		kind   sriov.UseKind
		phrase string
	}{
		"its interface is in a pod": {func(t tree) error { return t.MoveToPod(vf1) }, sriov.UseMoved, "has an interface in another network namespace"},
		"its RDMA device is":        {func(t tree) error { return t.HideRDMA(vf1) }, sriov.UseMoved, "has an RDMA device in another network namespace"},
		"it has a VLAN":             {link("upper_vlan5"), sriov.UseUpper, "has the upper device vlan5"},
		"it has a master":           {link("master"), sriov.UseUpper, "has the upper device br0"},
		"a name is not text":        {link("upper_\x1b\xff"), sriov.UseUpper, "has the upper device \uFFFD\uFFFD"},
		"it has an IPoIB child": {func(t tree) error {
			return errors.Join(t.Set(vf1, "net/ib0.8001/ifindex", "9"), t.Set(vf1, "net/ib0.8001/iflink", "4"))
		}, sriov.UseUpper, "has the upper device ib0.8001"},
		"it is open": {func(t tree) error { return errors.Join(t.Bind(vf1, vfio), t.Set(vf1, "enable", "1")) }, sriov.UseVFIOOpen, "is open through vfio-pci"},
		"the copy has lost its empty folder": {
			func(t tree) error { return os.RemoveAll(t.Path(vf1, "net")) },
			sriov.UseUnknown, "may be in use: unlike the others, it has no interface on the host",
		},
		"it cannot be read": {
			func(t tree) error { return t.Unreadable(vf1, "net/ens1f0v1/mtu") },
			sriov.UseUnknown, "may be in use: read " + devices + vf1 + "/net/ens1f0v1/mtu: too many levels of symbolic links",
		},
		"it is closed":     {change: func(t tree) error { return errors.Join(t.Bind(vf1, vfio), t.Set(vf1, "enable", "0")) }},
		"it has no driver": {change: func(t tree) error { return t.Unbind(vf1) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			r.change(c.change)
			state := r.read()
			assert.Nil(t, state.PF.Use)
			assert.Nil(t, state.VFs[0].Use)
			if c.kind == "" {
				assert.Nil(t, state.VFs[1].Use)
				return
			}
			assert.Equal(t, &sriov.Use{Kind: c.kind, Phrase: c.phrase}, state.VFs[1].Use)
			requireProblem(t, r.disrupt(sriov.Want{}).Err, sriov.InUse, vf1+" "+c.phrase)
			assert.Empty(t, r.Writes())
		})
	}
}

func TestRepresentorsAreNotTheAdapter(t *testing.T) {
	r := newRig(t, 1)
	r.change(func(t *sysfstest.Tree) error {
		return errors.Join(t.Set(port0, "net/eth7/phys_port_name", "pf0vf0"), t.Set(port0, "net/eth7/mtu", "1500"))
	})
	assert.Equal(t, []sriov.Interface{{Name: "ens1f0", MTU: 1500}}, r.read().PF.Interfaces)
}
