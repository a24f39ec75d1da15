package sriov_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov/sriovtest"
)

// The command line overrides these defaults, as in -rapid.seed=0 -rapid.checks=10000.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

const mostVFs = 3

var (
	errKilled = errors.New("killed")

	wants = rapid.Custom(func(t *rapid.T) sriov.Want {
		return sriov.Want{
			NumVFs: rapid.SampledFrom([]int{2, mostVFs, 0}).Draw(t, "count"),
			MTU:    rapid.SampledFrom([]int{0, 1400, 4000, 9000}).Draw(t, "MTU"),
			Driver: rapid.SampledFrom([]string{vfio, "", own}).Draw(t, "driver"),
		}
	})
)

// applyUntilKilled applies a request in a new Host, which can do nothing more after some number of writes. If late is
// set, it dies just after the last of them and not just before the next.
func applyUntilKilled(t *rapid.T, k *sriovtest.Kernel, request sriov.Request, writes int, late bool) sriov.Result {
	// The fake kernel's writes take effect at once, so there is nothing to wait for.
	host, err := sriov.Open(k.Root, sriov.Options{SettleTimeout: time.Nanosecond, Write: func(name, value string) error {
		if writes--; writes < 0 {
			return errKilled
		}
		if err := k.Write(name, value); err != nil {
			t.Errorf("the kernel refused a write: %v", err)
		}
		if late && writes == 0 {
			return errKilled
		}
		return nil
	}})
	require.NoError(t, err)
	return host.Apply(t.Context(), request)
}

func TestKilledBetweenWrites(t *testing.T) {
	root := filepath.Join(t.TempDir(), "sysroot")
	rapid.Check(t, func(t *rapid.T) {
		defer os.RemoveAll(root)
		k, err := sriovtest.New(root, sriovtest.TwoPorts(0)[:1])
		require.NoError(t, err)
		host, err := sriov.Open(root, sriov.Options{})
		require.NoError(t, err)
		read := func() sriov.State {
			state, err := host.Read(t.Context(), port0)
			require.NoError(t, err)
			return state
		}

		for range rapid.IntRange(1, 4).Draw(t, "policies") {
			request := sriov.Request{Address: port0, Want: wants.Draw(t, "want")}
			// Work that was harmless to begin must stay so, however often it is interrupted.
			request.AllowDisruption = sriov.Compare(read(), request.Want).Verdict == sriov.Disruptive
			for range rapid.IntRange(0, 4).Draw(t, "kills") {
				before := read()
				result := applyUntilKilled(t, k, request, rapid.IntRange(0, 6).Draw(t, "writes"), rapid.Bool().Draw(t, "late"))
				if result.Err != nil && !strings.Contains(result.Err.Error(), errKilled.Error()) {
					require.NotEmpty(t, result.Plan.WaitFor, "%v", result.Err)
				}
				requireNoHarm(t, k, before, read())
				// A change can end while a pod has a function, which may later come back with the wrong MTU.
				if result.Err == nil && request.Want.MTU > 0 && slices.ContainsFunc(before.VFs, isInPod) {
					request.AllowDisruption = true
				}
				happen := rapid.SampledFrom([]func(string) error{k.Release, k.Use, k.Enslave}).Draw(t, "event")
				if err := happen(k.VF(port0, rapid.IntRange(0, mostVFs).Draw(t, "function"))); !errors.Is(err, sriovtest.ErrUnusable) {
					require.NoError(t, err)
				}
			}
			for number := range mostVFs {
				require.NoError(t, k.Release(k.VF(port0, number)))
			}
			switch rapid.SampledFrom([]string{"finish", "reboot", "edit"}).Draw(t, "end") {
			case "edit":
				continue
			case "reboot":
				require.NoError(t, k.Reboot())
				request.AllowDisruption = false
			}
			require.NoError(t, applyUntilKilled(t, k, request, 100, false).Err)
			requireAsWanted(t, read(), request.Want)
			require.False(t, applyUntilKilled(t, k, request, 100, false).Wrote)
		}
	})
}

func isInPod(f sriov.Function) bool { return f.Use != nil && f.Use.Kind == sriov.UseMoved }

func requireNoHarm(t *rapid.T, k *sriovtest.Kernel, before, after sriov.State) {
	require.Empty(t, k.Harm())
	require.GreaterOrEqual(t, after.PF.Interfaces[0].MTU, before.PF.Interfaces[0].MTU)
	read := func(address, name string) string {
		content, _ := os.ReadFile(k.Root + "/" + devices + address + "/" + name)
		return strings.TrimSpace(string(content))
	}
	require.Equal(t, "1", read(port0, "sriov_drivers_autoprobe"))
	for _, f := range after.VFs {
		if f.Driver != "" {
			require.Contains(t, []string{"", f.Driver}, read(f.Address, "driver_override"), f.Address)
		}
	}
}

func requireAsWanted(t *rapid.T, state sriov.State, want sriov.Want) {
	require.Nil(t, state.Unfinished)
	require.Len(t, state.VFs, want.NumVFs)
	for _, function := range summary(state.VFs...) {
		require.GreaterOrEqual(t, state.PF.Interfaces[0].MTU, want.MTU)
		switch {
		case want.Driver == vfio:
			require.Equal(t, vfio, function)
		case want.MTU == 0:
			require.Contains(t, function, own)
		default:
			require.Equal(t, fmt.Sprint(own, " ", want.MTU), function)
		}
	}
}
