package sriov_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

// Both ports write to the same bind and unbind files, of which a watcher sees only the latest content.
func TestKernelThatWatchesFiles(t *testing.T) {
	r := newRig(t, 1)
	r.restart(nil)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- r.Watch(ctx) }()
	defer func() {
		stop()
		assert.NoError(t, <-stopped)
	}()

	for _, step := range []struct {
		want     sriov.Want
		function string
	}{{sriov.Want{NumVFs: 3, MTU: 9000, Driver: vfio}, vfio}, {sriov.Want{NumVFs: 3, MTU: 900}, own + " 900"}} {
		requests := []sriov.Request{{Address: port0, Want: step.want, AllowDisruption: true}, {Address: port1, Want: step.want, AllowDisruption: true}}
		for _, result := range applyAll(ctx, r.host, requests) {
			require.NoError(t, result.Err)
			assert.Equal(t, []string{step.function, step.function, step.function}, summary(result.State.VFs...))
		}
	}
	assert.Equal(t, "3", r.file(numVFs))
	assert.Equal(t, "9000", r.file(devices+port0+"/net/ens1f0/mtu"))
	assert.Equal(t, "900", r.file(devices+vf0+"/net/ens1f0v0/mtu"))
	assert.Equal(t, "\n", r.file(devices+vf0+"/driver_override"))
}

func TestNothingIsWrittenOutsideTheSysroot(t *testing.T) {
	for _, name := range []string{numVFs, "sys", "run"} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			r, outside := newRig(t, 0), filepath.Join(t.TempDir(), "moved")
			r.restart(nil)
			require.NoError(t, os.Mkdir(r.path("run"), 0o755))
			require.NoError(t, os.Rename(r.path(name), outside))
			require.NoError(t, os.Symlink(outside, r.path(name)))

			assert.Equal(t, sriov.WriteFailed, reasonOf(r.apply(sriov.Want{NumVFs: 1}).Err))
			assert.Equal(t, "0\n", r.file(numVFs))
			assert.NoDirExists(t, filepath.Join(outside, "nodemuster"))
		})
	}
}

func TestACopyThatLacksMTUsAndDriversCanStillBeCompared(t *testing.T) {
	r := newRig(t, 2)
	mtus, err := filepath.Glob(r.path(devices + "*/net/*/mtu"))
	require.NoError(t, err)
	for _, name := range append(mtus, r.path(drivers), r.path("sys/bus/pci/drivers_probe"), r.path(devices+vf1+"/driver")) {
		require.NoError(t, os.RemoveAll(name))
	}
	state := sriov.StateOf(r.read().Report(), r.read().Drivers)
	require.Equal(t, sriov.UpToDate, sriov.Compare(state, sriov.Want{NumVFs: 2}).Verdict)
	require.Equal(t, sriov.Disruptive, sriov.Compare(state, sriov.Want{NumVFs: 3, Driver: own}).Verdict)
	require.Equal(t, sriov.DriverNotLoaded, sriov.Compare(state, sriov.Want{NumVFs: 3, Driver: vfio}).Problem.Reason)
	require.Equal(t, sriov.MTUNotSupported, sriov.Compare(state, sriov.Want{NumVFs: 2, MTU: 9000}).Problem.Reason)
}
