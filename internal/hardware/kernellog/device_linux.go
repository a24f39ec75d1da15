package kernellog

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/wake"
)

// recordsPerRead limits one call of read, so that reports go out during a storm.
const recordsPerRead = 256

// device is /dev/kmsg. Each read of it gives one record, starting with the oldest that the kernel still has.
type device struct {
	handle *os.File
	// readRecord is read(2), which never blocks.
	readRecord func(buffer []byte) (int, error)
	// watch starts the notifications. The first comes at once, so starting them before a read has worked would retry a
	// failing device without a pause.
	watch      func()
	buffer     [maxRecord]byte
	lastWarned time.Time
}

func isKmsg(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.Mode()&os.ModeCharDevice != 0 && uint64(stat.Rdev) == unix.Mkdev(1, 11) //nolint:unconvert // Its type depends on the architecture.
}

func openDevice(path string, readable wake.Signal) (source, error) {
	handle, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	raw, err := handle.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	readRecord := func(buffer []byte) (n int, err error) {
		if closed := raw.Control(func(fd uintptr) { n, err = unix.Read(int(fd), buffer) }); closed != nil {
			return 0, closed
		}
		return n, err
	}
	watch := sync.OnceFunc(func() {
		// The runtime calls this function each time that the device becomes readable, until it is closed.
		go func() { _ = raw.Read(func(uintptr) bool { readable.Notify(); return false }) }()
	})
	return &device{handle: handle, readRecord: readRecord, watch: watch}, nil
}

func (d *device) read(each func(record)) (more bool, err error) {
	for range recordsPerRead {
		n, err := d.readRecord(d.buffer[:])
		switch {
		case errors.Is(err, unix.EAGAIN):
			d.watch()
			return false, nil
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EPIPE):
			// The next read gives the oldest record that is left.
			if time.Since(d.lastWarned) > time.Minute {
				d.lastWarned = time.Now()
				slog.Warn("the kernel overwrote lines of its log before they were read")
			}
		case err != nil:
			return false, os.NewSyscallError("read", err)
		case n == 0:
			return false, io.ErrUnexpectedEOF
		default:
			line, _, _ := bytes.Cut(d.buffer[:n], []byte("\n"))
			if r, ok := parseRecord(line); ok {
				each(r)
			}
		}
	}
	return true, nil
}

func (d *device) uptime() (time.Duration, error) {
	var now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano()), os.NewSyscallError("clock_gettime", err)
}

func (d *device) close() { _ = d.handle.Close() }
