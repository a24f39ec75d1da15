//go:build linux

package kernellog

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/wake"
)

func await(t *testing.T, signal wake.Signal, what string) {
	select {
	case <-signal:
	case <-time.After(time.Minute):
		require.FailNow(t, "no notification", what)
	}
}

func TestWatcherAnnouncesChanges(t *testing.T) {
	for what, change := range map[string]func(path string){
		"a write":      func(path string) { appendTo(t, path, "a") },
		"a truncation": func(path string) { require.NoError(t, os.Truncate(path, 0)) },
		"a removal":    func(path string) { require.NoError(t, os.Remove(path)) },
		"a new file":   func(path string) { appendTo(t, path+".new", "") },
	} {
		path, changed := filepath.Join(t.TempDir(), "kmsg"), wake.NewSignal()
		appendTo(t, path, "a")
		watcher := newWatcher(changed)
		watcher.watchFolder(filepath.Dir(path))
		watcher.watchFile(path)
		change(path)
		await(t, changed, what)
		watcher.close()
	}
}

// A pipe stands in for the device. It can be polled too, and gives one record to a read if it holds no more.
func TestDeviceAnnouncesEachRecord(t *testing.T) {
	path, readable := filepath.Join(t.TempDir(), "pipe"), wake.NewSignal()
	require.NoError(t, unix.Mkfifo(path, 0o600))
	writer, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	defer writer.Close()
	device, err := openDevice(path, readable)
	require.NoError(t, err)
	defer device.close()

	var texts []string
	read := func() {
		_, err := device.read(func(r record) { texts = append(texts, string(r.text)) })
		require.NoError(t, err)
	}
	read()
	for i, text := range []string{"a", "b", "c"} {
		_, err := writer.WriteString(line(i, 0, text) + " SUBSYSTEM=pci\n")
		require.NoError(t, err)
		for len(texts) <= i {
			await(t, readable, text)
			read()
		}
	}
	assert.Equal(t, []string{"a", "b", "c"}, texts)
}

func TestDeviceGoesOnAfterLostRecords(t *testing.T) {
	results := []error{nil, unix.EPIPE, unix.EINTR, nil, unix.EAGAIN, unix.EIO}
	d := device{watch: func() {}, readRecord: func(buffer []byte) (int, error) {
		err := results[0]
		if results = results[1:]; err != nil {
			return -1, err
		}
		return copy(buffer, line(100-len(results), 0, "text")), nil
	}}
	var sequences []uint64
	more, err := d.read(func(r record) { sequences = append(sequences, r.sequence) })
	require.NoError(t, err)
	assert.False(t, more)
	assert.Equal(t, []uint64{95, 98}, sequences)

	_, err = d.read(nil)
	assert.ErrorIs(t, err, unix.EIO)
}

func TestPipeIsRefusedWithoutBlocking(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, unix.Mkfifo(path, 0o600))
	_, report := open(Options{Path: path}, wake.NewSignal(), silentWatcher{})
	assert.Contains(t, report.Status.GetError(), "neither")
}

// BenchmarkLineToReport measures from the write of a fatal line to a regular file until its Report.
func BenchmarkLineToReport(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		path, reports := filepath.Join(b.TempDir(), "kmsg"), make(chan Report)
		appendTo(b, path, "")
		follower, _ := Open(Options{Path: path})
		ctx, stop := context.WithCancel(b.Context())
		go func() {
			follower.Run(ctx, func(report Report) { reports <- report })
			close(reports)
		}()
		time.Sleep(time.Millisecond) // until it waits
		b.StartTimer()
		appendTo(b, path, line(1, 0, xid(1, 79, "GPU has fallen off the bus.")))
		report := <-reports
		b.StopTimer()
		require.Len(b, report.Faults, 1)
		stop()
		<-reports
		b.StartTimer()
	}
}
