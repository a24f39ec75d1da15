package query

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// enoughTime is how long work is repeated for, so that quick work gets many runs and slow work only one.
const enoughTime = 500 * time.Millisecond

// measure repeats some work. It reports the median time, the planner's CPU time for each run, and how far the planner's
// resident memory rose.
func (f *fixture) measure(b *testing.B, work func(run int)) { f.measureUpTo(b, 101, work) }

func (f *fixture) measureUpTo(b *testing.B, mostRuns int, work func(run int)) {
	planner := f.planner.PID()
	require.NoError(b, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", planner), []byte("5"), 0)) // This resets the peak.
	memory, cpu := peakMiB(planner), cpuTime(b, planner)
	var times []time.Duration
	for start := time.Now(); len(times) < mostRuns && time.Since(start) < enoughTime; {
		began := time.Now()
		work(len(times))
		times = append(times, time.Since(began))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times), "ms")
	b.ReportMetric((cpuTime(b, planner)-cpu).Seconds()*1000/float64(len(times)), "planner-cpu-ms")
	b.ReportMetric(max(0, peakMiB(planner)-memory), "planner-rise-MiB")
}

// command is a run of muster or kubectl, and a text that its output must contain.
type command struct {
	program  string
	args     []string
	want     string
	exitCode int
	// once is set for a command that would do something else the second time.
	once bool
}

// measureCommand is measure for a command. It also reports the command's own CPU time and peak memory.
func (f *fixture) measureCommand(b *testing.B, c command) {
	var (
		cpu  []time.Duration
		peak float64
	)
	mostRuns := 9
	if c.once {
		mostRuns = 1
	}
	f.measureUpTo(b, mostRuns, func(int) {
		used, memory := f.run(b, c)
		cpu, peak = append(cpu, used), max(peak, memory)
	})
	b.ReportMetric(median(cpu), "cpu-ms")
	b.ReportMetric(peak, "peak-MiB")
	printed, err := os.ReadFile(f.outputFile())
	require.NoError(b, err)
	if !bytes.Contains(printed, []byte(c.want)) {
		b.Fatalf("no %q in:\n%.2000s", c.want, printed)
	}
}

// outputFile has all that the latest command printed.
func (f *fixture) outputFile() string { return filepath.Join(f.Dir, "output") }

// run runs a command, and returns its CPU time and its peak memory in MiB.
func (f *fixture) run(b *testing.B, c command) (cpu time.Duration, peak float64) {
	program, err := testenv.Find(c.program)
	require.NoError(b, err)
	output, err := os.Create(f.outputFile())
	require.NoError(b, err)
	defer output.Close()
	process := exec.CommandContext(b.Context(), program, c.args...)
	process.Env = append(os.Environ(), "KUBECONFIG="+f.Kubeconfig, "KUBECACHEDIR="+filepath.Join(f.Dir, "kubectl"))
	process.Stdout, process.Stderr = output, output
	require.NoError(b, process.Start())
	exited := make(chan error)
	go func() { exited <- process.Wait() }()
	// The peak is sampled, because the one that wait4 returns starts from the parent's.
	for {
		select {
		case <-time.After(5 * time.Millisecond):
			peak = max(peak, peakMiB(process.Process.Pid))
		case err := <-exited:
			state := process.ProcessState
			if state.ExitCode() != c.exitCode {
				printed, _ := os.ReadFile(f.outputFile())
				b.Fatalf("%s: %v:\n%.2000s", process, err, printed)
			}
			return state.UserTime() + state.SystemTime(), peak
		}
	}
}

var peakLine = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// peakMiB returns the peak resident memory of a process, or 0 if it has ended.
func peakMiB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := peakLine.FindSubmatch(status)
	if found == nil {
		return 0
	}
	kib, _ := strconv.ParseFloat(string(found[1]), 64)
	return kib / 1024
}

func cpuTime(b *testing.B, pid int) time.Duration {
	var used unix.Timespec
	require.NoError(b, unix.ClockGettime(int32(^pid<<3|2), &used)) // The clock that clock_getcpuclockid(3) would return.
	return time.Duration(used.Nano())
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
