//go:build prometheus

package dashboard

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodemuster/nodemuster/integration/testenv"
	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// demo has the command line of each process that the demo started.
type demo [][]string

// startDemo runs the demo through all of its steps, and leaves it running until the test ends.
func startDemo(t *testing.T) (children demo) {
	t.Chdir(testenv.Root())
	process := run(t, testenv.Binary("demo"))
	t.Cleanup(func() { assert.NoError(t, process.Stop()) })
	for !strings.Contains(process.Log(), "export KUBECONFIG=") {
		select {
		case <-process.Exited():
			require.FailNow(t, "the demo has exited")
		case <-time.After(100 * time.Millisecond):
		}
	}

	all, err := procfs.AllProcs()
	require.NoError(t, err)
	for _, other := range all {
		if stat, err := other.Stat(); err == nil && stat.PPID == process.PID() {
			args, err := other.CmdLine()
			require.NoError(t, err)
			children = append(children, args)
		}
	}
	return children
}

// flag returns the value of a flag of the demo's process that runs a program, or that has an argument.
func (d demo) flag(t *testing.T, programOrArgument, name string) string {
	for _, args := range d {
		if !slices.ContainsFunc(args, func(arg string) bool { return filepath.Base(arg) == programOrArgument }) {
			continue
		}
		for _, arg := range args {
			if value, found := strings.CutPrefix(arg, name+"="); found {
				return value
			}
		}
	}
	require.FailNow(t, "no such process", "the demo runs nothing with %s and %s", programOrArgument, name)
	return ""
}

// logXid gives a node whose kernel has logged nothing yet a fatal fault.
func (d demo) logXid(t *testing.T, node string) {
	log := testenv.NewKernelLog(t)
	log.Path = d.flag(t, "--node-name="+node, "--kernel-log")
	log.Xid(sysfstest.GPUAddress(0), 48, "An uncorrectable double bit error (DBE) has been detected on GPU")
}

// run starts a program that needs no cluster of the test's own.
func run(t *testing.T, program string, args ...string) *testenv.Process {
	return (&testenv.Cluster{Dir: t.TempDir()}).For(t).Run(program, args...)
}
