package sriovtest

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/hardware/scan"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const (
	port0 = "0000:3b:00.0"
	count = devices + port0 + "/" + numVFs
)

func newKernel(t *testing.T) *Kernel {
	k, err := New(t.TempDir(), sysfstest.SRIOVHost())
	require.NoError(t, err)
	return k
}

func TestRules(t *testing.T) {
	k := newKernel(t)
	vf := k.VF(port0, 0)
	for _, step := range []struct {
		name, value string
		want        error
	}{
		{count, "4", nil},
		{count, "5", unix.EBUSY},
		{count, "9", unix.ERANGE},
		{count, "-1", unix.EINVAL},
		{devices + vf + "/net/ens1f0v0/mtu", "9500", unix.EINVAL},
		{devices + port0 + "/net/ens1f0/mtu", "9500", nil},
		{drivers + "mlx5_core/bind", vf, unix.EBUSY},
		{drivers + VFIO + "/unbind", vf, unix.ENODEV},
		{drivers + "mlx5_core/unbind", vf, nil},
		{drivers + VFIO + "/bind", vf, unix.ENODEV},
		{devices + vf + "/" + override, VFIO, nil},
		{drivers + "mlx5_core/bind", vf, unix.ENODEV},
		{drivers + VFIO + "/bind", vf, nil},
		{drivers + "absent/bind", vf, unix.ENOENT},
		{count, "0", nil},
		{probeFile, vf, unix.ENODEV},
		{count, "8", nil},
	} {
		require.ErrorIs(t, k.Write(step.name, step.value), step.want, "%s to %s", step.value, step.name)
	}
	assert.Empty(t, k.Harm())

	inventory, err := scan.Once(k.Root)
	require.NoError(t, err)
	assert.True(t, inventory.GetComplete(), "%v", inventory.GetUnreadable())
	assert.Len(t, inventory.GetDevices(), 2+8+4)
}

func TestRemovalWaitsForAnOpenFunction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newKernel(t)
		require.NoError(t, k.Use(k.VF(port0, 3)))
		removed := make(chan error, 1)
		go func() { removed <- k.Write(count, "0") }()
		synctest.Wait()
		assert.Empty(t, removed)
		assert.Equal(t, []string{`"0" was written to ` + count + ` while 0000:3b:01.3 was in use`}, k.Harm())

		require.NoError(t, k.Release(k.VF(port0, 3)))
		require.NoError(t, <-removed)
	})
}
