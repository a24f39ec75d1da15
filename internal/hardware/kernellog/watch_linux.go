package kernellog

import (
	"errors"
	"log/slog"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/wake"
)

// inotify is a watcher. It starts with the first watch, because /dev/kmsg needs none.
type inotify struct {
	changed wake.Signal
	events  *os.File
	fd      int
	// folder and file are watch descriptors. The kernel never gives out zero.
	folder, file int
	warned       bool
}

func newWatcher(changed wake.Signal) watcher { return &inotify{changed: changed} }

func (w *inotify) watchFolder(path string) {
	w.replace(&w.folder, path, unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE)
}

func (w *inotify) watchFile(path string) {
	w.replace(&w.file, path, unix.IN_MODIFY|unix.IN_ATTRIB|unix.IN_MOVE_SELF)
}

func (w *inotify) replace(watch *int, path string, mask uint32) {
	if w.events == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			w.warn(err)
			return
		}
		w.fd, w.events = fd, os.NewFile(uintptr(fd), "inotify")
		go w.forward()
	}
	added, err := unix.InotifyAddWatch(w.fd, path, mask)
	if err != nil {
		// A path that is missing or forbidden cannot be read either, and that is reported.
		if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, os.ErrPermission) {
			w.warn(err)
		}
		return
	}
	if *watch != 0 && *watch != added {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(*watch))
	}
	*watch = added
}

func (w *inotify) forward() {
	buffer := make([]byte, 4<<10)
	for {
		if _, err := w.events.Read(buffer); err != nil {
			return
		}
		w.changed.Notify()
	}
}

func (w *inotify) warn(err error) {
	if !w.warned {
		w.warned = true
		slog.Warn("cannot watch the kernel's log; new lines will be read late", "within", recheckInterval, "error", err)
	}
}

func (w *inotify) close() {
	if w.events != nil {
		_ = w.events.Close()
	}
}
