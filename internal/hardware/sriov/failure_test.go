package sriov_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
)

// inFakeTime runs a test on an adapter with some functions, under a clock that moves only when everything waits.
func inFakeTime(t *testing.T, count int, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, count)) })
}

func TestFewerThanAsked(t *testing.T) {
	inFakeTime(t, 0, func(t *testing.T, r *rig) {
		r.Limit(port0, 3)
		result := r.apply(sriov.Want{NumVFs: 8})
		requireProblem(t, result.Err, sriov.FewerVFs, "3 of 8 virtual functions appeared within 5s")
		assert.Equal(t, 3, result.State.NumVFs)
		assert.Equal(t, sriov.NeedsDisruption, reasonOf(r.apply(sriov.Want{NumVFs: 8}).Err))
		assert.Len(t, r.Writes(), 1)
	})
}

func TestSlowFunctions(t *testing.T) {
	want := sriov.Want{NumVFs: 2, Driver: vfio}
	for _, delay := range []time.Duration{4900 * time.Millisecond, 6 * time.Second} {
		inFakeTime(t, 0, func(t *testing.T, r *rig) {
			appear := r.Postpone(port0)
			time.AfterFunc(delay, func() { assert.NoError(t, appear()) })
			result := r.apply(want)
			if delay > 5*time.Second {
				requireProblem(t, result.Err, sriov.FewerVFs, "0 of 2 virtual functions appeared within 5s")
				result = r.apply(want)
			}
			require.NoError(t, result.Err)
			assert.Equal(t, []string{vfio, vfio}, summary(result.State.VFs...))
			assert.Len(t, r.Writes(), 1+2*3)
		})
	}
}

func TestHungWrite(t *testing.T) {
	inFakeTime(t, 0, func(t *testing.T, r *rig) {
		const message = `writing "2" to ` + numVFs + " has not returned within 1m0s"
		want := sriov.Want{NumVFs: 2, Driver: vfio}
		resume := r.Hang(port0)
		results := applyAll(t.Context(), r.host, []sriov.Request{{Address: port0, Want: want}, {Address: port1, Want: want}})
		requireProblem(t, results[0].Err, sriov.Hung, message)
		require.NoError(t, results[1].Err)

		before := len(r.Writes())
		requireProblem(t, r.disrupt(want).Err, sriov.Hung, message)
		r.restart(r.Write)
		requireProblem(t, r.disrupt(want).Err, sriov.Busy, "a change to the device is under way")
		resume()
		synctest.Wait()
		assert.Empty(t, r.written(before), "a write was repeated, or followed the one that hung")

		require.NoError(t, r.apply(want).Err)
		assert.Equal(t, []string{vfio, vfio}, summary(r.read().VFs...))
	})
}

func TestCancelledDuringAWrite(t *testing.T) {
	inFakeTime(t, 1, func(t *testing.T, r *rig) {
		resume := r.Hang(port0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		result := r.host.Apply(ctx, sriov.Request{Address: port0, Want: sriov.Want{NumVFs: 2}, AllowDisruption: true})
		require.ErrorIs(t, result.Err, context.DeadlineExceeded)
		assert.Equal(t, sriov.Busy, reasonOf(r.apply(sriov.Want{}).Err))
		resume()
		synctest.Wait()
		assert.Equal(t, []string{port0 + "/sriov_numvfs=0"}, r.written(0))
		assert.Zero(t, r.read().NumVFs)
	})
}

func TestWritesThatFail(t *testing.T) {
	t.Run("the adapter refuses the MTU before any function is removed", func(t *testing.T) {
		r := newRig(t, 1)
		result := r.disrupt(sriov.Want{NumVFs: 2, MTU: 20000})
		requireProblem(t, result.Err, sriov.WriteFailed, `setting "20000": write `+devices+port0+"/net/ens1f0/mtu: invalid argument")
		assert.Equal(t, 1, result.State.NumVFs)
	})
	t.Run("a function refuses the MTU", func(t *testing.T) {
		result := newRig(t, 0).apply(sriov.Want{NumVFs: 1, MTU: 9500})
		requireProblem(t, result.Err, sriov.WriteFailed, `setting "9500": write `+devices+vf0+"/net/ens1f0v0/mtu: invalid argument")
		assert.Equal(t, []string{own + " 1500"}, summary(result.State.VFs...))
	})
	t.Run("a driver for other hardware is not forced on a function", func(t *testing.T) {
		r := newRig(t, 2)
		require.NoError(t, r.LoadDriver("nvme"))
		result := r.disrupt(sriov.Want{NumVFs: 2, Driver: "nvme"})
		requireProblem(t, result.Err, sriov.WriteFailed, `setting "`+vf0+`": write `+drivers+"nvme/bind: no such device")
		assert.Equal(t, []string{own + " 1500", own + " 1500"}, summary(result.State.VFs...))
	})
}

func TestWritesWithNoEffect(t *testing.T) {
	for message, want := range map[string]sriov.Want{
		"the kernel has kept 1 of the virtual functions":          {},
		"the adapter accepted the MTU 9000, but does not have it": {NumVFs: 1, MTU: 9000},
		"it remains to set the virtual functions' MTU to 1400":    {NumVFs: 1, MTU: 1400},
		vf0 + " was not bound to vfio-pci within 5s":              {NumVFs: 1, Driver: vfio},
	} {
		inFakeTime(t, 1, func(t *testing.T, r *rig) {
			r.restart(func(string, string) error { return nil })
			requireProblem(t, r.disrupt(want).Err, sriov.NotApplied, message)
		})
	}
}

func TestOwnDriverIsMissing(t *testing.T) {
	inFakeTime(t, 0, func(t *testing.T, r *rig) {
		want := sriov.Want{NumVFs: 1}
		require.NoError(t, r.UnloadDriver(own))
		result := r.apply(want)
		requireProblem(t, result.Err, sriov.NotApplied, vf0+" was not bound to the kernel's own driver within 5s")
		require.NoError(t, errors.Join(r.LoadDriver(own), r.apply(want).Err))
	})
}
