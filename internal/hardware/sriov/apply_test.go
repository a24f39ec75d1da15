package sriov_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

func TestApply(t *testing.T) {
	r := newRig(t, 0)
	for _, step := range []struct {
		want       sriov.Want
		disruption string
		writes     []string
	}{
		{sriov.Want{NumVFs: 2, MTU: 9000}, "", []string{
			port0 + "/net/ens1f0/mtu=9000", port0 + "/sriov_numvfs=2", vf0 + "/net/ens1f0v0/mtu=9000", vf1 + "/net/ens1f0v1/mtu=9000",
		}},
		{sriov.Want{NumVFs: 1, Driver: vfio}, "change the count of virtual functions from 2 to 1, and bind the virtual functions to vfio-pci", []string{
			port0 + "/sriov_numvfs=0", port0 + "/sriov_numvfs=1", own + "/unbind=" + vf0, vf0 + "/driver_override=" + vfio, vfio + "/bind=" + vf0,
		}},
		{sriov.Want{NumVFs: 1, MTU: 1400}, "bind the virtual functions to the kernel's own driver", []string{
			vfio + "/unbind=" + vf0, vf0 + "/driver_override=", "drivers_probe=" + vf0, vf0 + "/net/ens1f0v0/mtu=1400",
		}},
		{sriov.Want{}, "change the count of virtual functions from 1 to 0", []string{port0 + "/sriov_numvfs=0"}},
	} {
		before := len(r.Writes())
		result := r.apply(step.want)
		if step.disruption != "" {
			requireProblem(t, result.Err, sriov.NeedsDisruption, "it would be disruptive to "+step.disruption)
			require.Empty(t, r.written(before))
			result = r.disrupt(step.want)
		}
		require.Equal(t, sriov.Result{State: r.read(), Plan: sriov.Plan{Verdict: sriov.UpToDate}, Wrote: true}, result)
		assert.Equal(t, sriov.Result{State: r.read(), Plan: sriov.Plan{Verdict: sriov.UpToDate}}, r.disrupt(step.want))
		assert.Equal(t, step.writes, r.written(before))
	}
}

func TestRefusalChangesNothing(t *testing.T) {
	r := newRig(t, 0)
	require.NoError(t, r.DisableIOMMU())
	assert.Equal(t, sriov.IOMMUOff, reasonOf(r.disrupt(sriov.Want{NumVFs: 1, MTU: 9000, Driver: vfio}).Err))
	require.NoError(t, r.UnloadDriver(vfio))
	assert.Equal(t, sriov.DriverNotLoaded, reasonOf(r.disrupt(sriov.Want{NumVFs: 1, MTU: 9000, Driver: vfio}).Err))
	assert.Equal(t, sriov.TooManyVFs, reasonOf(r.disrupt(sriov.Want{NumVFs: 9, MTU: 9000}).Err))
	assert.Empty(t, r.Writes())
	assert.NoDirExists(t, r.path("run"))
}

// afterFirstWrite makes something happen between the first write and the second.
func (r *rig) afterFirstWrite(happen func() error) {
	r.restart(func(name, value string) error {
		err := r.Write(name, value)
		if len(r.Writes()) == 1 {
			err = errors.Join(err, happen())
		}
		return err
	})
}

func TestChecksAgainBeforeEachWrite(t *testing.T) {
	const taken = vf1 + " has an interface in another network namespace"
	t.Run("before the functions are removed", func(t *testing.T) {
		r := newRig(t, 2)
		r.afterFirstWrite(func() error { return r.Use(vf1) })
		requireProblem(t, r.disrupt(sriov.Want{NumVFs: 3, MTU: 9000}).Err, sriov.InUse, taken)
		assert.Equal(t, []string{port0 + "/net/ens1f0/mtu=9000"}, r.written(0))
	})
	t.Run("before each is unbound", func(t *testing.T) {
		r := newRig(t, 3)
		r.afterFirstWrite(func() error { return r.Use(vf1) })
		result := r.disrupt(sriov.Want{NumVFs: 3, Driver: vfio})
		requireProblem(t, result.Err, sriov.InUse, taken)
		assert.Equal(t, []string{vfio, own, vfio}, summary(result.State.VFs...))
		assert.Empty(t, r.Harm())
	})
}

func TestNewFunctionTakenBeforeItIsReady(t *testing.T) {
	r, want := newRig(t, 0), sriov.Want{NumVFs: 2, MTU: 1400}
	r.afterFirstWrite(func() error { return r.Enslave(vf0) })
	result := r.apply(want)
	assert.Equal(t, sriov.NeedsDisruption, reasonOf(result.Err))
	assert.Equal(t, vf0+" has the upper device bond0", result.Plan.Waiting())
	assert.Equal(t, []string{own + " 1500", own + " 1400"}, summary(result.State.VFs...))

	require.NoError(t, r.Release(vf0))
	require.NoError(t, r.apply(want).Err)
	assert.Equal(t, []string{own + " 1400", own + " 1400"}, summary(r.read().VFs...))
	assert.Empty(t, r.Harm())
}

func TestAutoprobeLeftOffByAnother(t *testing.T) {
	r := newRig(t, 0)
	require.NoError(t, r.Write(devices+port0+"/sriov_drivers_autoprobe", "0"))
	require.NoError(t, r.apply(sriov.Want{NumVFs: 2, MTU: 1400}).Err)
	assert.Equal(t, []string{own + " 1400", own + " 1400"}, summary(r.read().VFs...))
}
