package sriov_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/internal/hardware/sriov"
	"github.com/nodemuster/nodemuster/internal/hardware/sriov/sriovtest"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

const (
	port0, port1  = "0000:3b:00.0", "0000:3b:00.1"
	vf0, vf1, vf2 = "0000:3b:01.0", "0000:3b:01.1", "0000:3b:01.2" // of port0

	devices = "sys/bus/pci/devices/"
	drivers = "sys/bus/pci/drivers/"
	numVFs  = devices + port0 + "/sriov_numvfs"
	own     = "mlx5_core"
	vfio    = sriovtest.VFIO
)

// rig is a Host on a fake kernel.
type rig struct {
	*sriovtest.Kernel

	t    *testing.T
	host *sriov.Host
}

func newRig(t *testing.T, count int) *rig {
	t.Helper()
	kernel, err := sriovtest.New(t.TempDir(), sriovtest.TwoPorts(count))
	require.NoError(t, err)
	r := &rig{Kernel: kernel, t: t}
	r.restart(kernel.Write)
	return r
}

// restart replaces the Host, as a new process would.
func (r *rig) restart(write func(name, value string) error) {
	var err error
	r.host, err = sriov.Open(r.Root, sriov.Options{Write: write})
	require.NoError(r.t, err)
}

func (r *rig) read() sriov.State {
	r.t.Helper()
	state, err := r.host.Read(r.t.Context(), port0)
	require.NoError(r.t, err)
	return state
}

func (r *rig) apply(want sriov.Want) sriov.Result {
	return r.host.Apply(r.t.Context(), sriov.Request{Address: port0, Want: want})
}

func (r *rig) disrupt(want sriov.Want) sriov.Result {
	return r.host.Apply(r.t.Context(), sriov.Request{Address: port0, Want: want, AllowDisruption: true})
}

func (r *rig) path(name string) string { return filepath.Join(r.Root, name) }

func (r *rig) file(name string) string {
	r.t.Helper()
	content, err := os.ReadFile(r.path(name))
	require.NoError(r.t, err)
	return string(content)
}

func (r *rig) change(change func(*sysfstest.Tree) error) {
	r.t.Helper()
	require.NoError(r.t, r.Change(change))
}

// written returns the writes from one on, without the folders that they have in common.
func (r *rig) written(from int) (writes []string) {
	for _, w := range r.Writes()[from:] {
		writes = append(writes, strings.NewReplacer(devices, "", drivers, "", "sys/bus/pci/", "").Replace(w.Name)+"="+w.Value)
	}
	return writes
}

// summary gives each function's driver, and the MTUs of its interfaces.
func summary(functions ...sriov.Function) (lines []string) {
	for _, f := range functions {
		fields := []string{f.Driver}
		for _, i := range f.Interfaces {
			fields = append(fields, fmt.Sprint(i.MTU))
		}
		lines = append(lines, strings.Join(fields, " "))
	}
	return lines
}

func reasonOf(err error) sriov.Reason {
	if problem, ok := errors.AsType[*sriov.Problem](err); ok {
		return problem.Reason
	}
	return ""
}

func requireProblem(t *testing.T, err error, reason sriov.Reason, message string) {
	t.Helper()
	require.Equal(t, &sriov.Problem{Reason: reason, Message: message}, err)
}

// applyAll applies requests in parallel, as the provisioner does, and returns their results in the same order.
func applyAll(ctx context.Context, host *sriov.Host, requests []sriov.Request) []sriov.Result {
	results := make([]sriov.Result, len(requests))
	var group sync.WaitGroup
	for i, request := range requests {
		group.Go(func() { results[i] = host.Apply(ctx, request) })
	}
	group.Wait()
	return results
}
