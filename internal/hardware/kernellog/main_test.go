package kernellog

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/fault"
	"github.com/nodemuster/nodemuster/internal/wake"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

// line returns a record of the kernel's.
func line(sequence int, uptime time.Duration, text string) string {
	return fmt.Sprintf("4,%d,%d,-;%s\n", sequence, uptime.Microseconds(), text)
}

func xid(bus, number int, text string) string {
	return fmt.Sprintf("NVRM: Xid (PCI:0000:%02x:00): %d, %s", bus, number, text)
}

// brief describes each fault without its message.
func brief(faults ...*pb.Fault) (briefs []string) {
	for _, f := range faults {
		if f == nil {
			continue
		}
		text := fmt.Sprintf("%s %s@%s", f.GetSeverity(), fault.KeyOf(f).Name(), f.GetPciAddress())
		if f.Sequence != nil {
			text += fmt.Sprintf(" #%d", f.GetSequence())
		}
		if f.GetFatalIfNew() {
			text += " fatalIfNew"
		}
		briefs = append(briefs, text)
	}
	return briefs
}

func appendTo(t testing.TB, path, text string) {
	handle, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	require.NoError(t, err)
	_, err = handle.WriteString(text)
	require.NoError(t, err)
	require.NoError(t, handle.Close())
}

// rig follows a real file in fake time. The test announces its own writes, because inotify cannot be used in a bubble.
type rig struct {
	t        *testing.T
	options  Options
	readable wake.Signal

	mutex   sync.Mutex
	reports []Report
}

type silentWatcher struct{}

func (silentWatcher) watchFolder(string) {}
func (silentWatcher) watchFile(string)   {}
func (silentWatcher) close()             {}

func newRig(t *testing.T) *rig {
	folder := t.TempDir()
	return &rig{t: t, options: Options{Path: filepath.Join(folder, "kmsg"), Sysroot: folder}, readable: wake.NewSignal()}
}

func (r *rig) setUptime(uptime time.Duration) {
	require.NoError(r.t, os.Mkdir(filepath.Join(r.options.Sysroot, "proc"), 0o700))
	appendTo(r.t, filepath.Join(r.options.Sysroot, "proc", "uptime"), fmt.Sprintf("%.2f 9.99\n", uptime.Seconds()))
}

// startWith writes the file, and starts to follow it.
func (r *rig) startWith(text string) *rig {
	appendTo(r.t, r.options.Path, text)
	return r.start()
}

func (r *rig) start() *rig {
	follower, first := open(r.options, r.readable, silentWatcher{})
	r.reports = []Report{first}
	go follower.Run(r.t.Context(), func(report Report) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.reports = append(r.reports, report)
	})
	synctest.Wait()
	return r
}

// write appends to the file, and lets no time pass.
func (r *rig) write(text string) {
	appendTo(r.t, r.options.Path, text)
	r.readable.Notify()
	synctest.Wait()
}

func (r *rig) count() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(r.reports)
}

func (r *rig) latest() Report {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.reports[len(r.reports)-1]
}

func (r *rig) faults() []string { return brief(r.latest().Faults...) }

func pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}
