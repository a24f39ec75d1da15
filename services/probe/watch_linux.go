package probe

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/hardware/feature"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
	"github.com/nodemuster/nodemuster/internal/wake"
)

// rewatchInterval is how soon a folder that was created or replaced is watched.
const rewatchInterval = 10 * time.Second

// WatchFeatureFiles notifies events when a feature file is written, moved or deleted, until ctx ends. It returns once
// it is watching. If it cannot, it logs a warning.
func WatchFeatureFiles(ctx context.Context, root string, events wake.Signal) {
	warn := func(err error) {
		slog.Warn("cannot watch the feature files; changes will show at the next periodic scan", "error", err)
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		warn(err)
		return
	}
	inotify := os.NewFile(uintptr(fd), "inotify")
	// Watching a folder again changes nothing, and the kernel drops the watch of one that is deleted.
	watch := func() error {
		folder, err := sysroot.Root{Path: root}.Resolve(feature.Folder)
		if err == nil {
			// A file that is created or modified may be half written, so only its closing counts.
			_, err = unix.InotifyAddWatch(fd, folder, unix.IN_CLOSE_WRITE|unix.IN_MOVE|unix.IN_DELETE|unix.IN_ATTRIB|unix.IN_ONLYDIR)
		}
		return err
	}
	if err := watch(); err != nil && !errors.Is(err, os.ErrNotExist) {
		warn(err)
	}
	go func() {
		defer inotify.Close()
		for sleep(ctx, rewatchInterval) {
			_ = watch() // The scan reports a folder that cannot be read.
		}
	}()
	go func() {
		for buffer := make([]byte, 4<<10); ; events.Notify() {
			if _, err := inotify.Read(buffer); err != nil {
				return
			}
		}
	}()
}
