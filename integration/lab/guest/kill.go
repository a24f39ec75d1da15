//go:build lab

package guest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"

	"golang.org/x/sys/unix"
)

// KillAtOpen kills the next process that opens a file. The kernel holds that process in its open meanwhile, so it dies
// at the same point every time, with no help from its own code.
func (*Processes) KillAtOpen(path string, _ *None) error {
	// The kernel opens the file for each event, and sysfs refuses to open one such as bind for reading.
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_CONTENT|unix.FAN_CLOEXEC, unix.O_WRONLY|unix.O_CLOEXEC)
	if err != nil {
		return fmt.Errorf("starting fanotify: %w", err)
	}
	events := os.NewFile(uintptr(fd), "fanotify")
	if err := unix.FanotifyMark(fd, unix.FAN_MARK_ADD, unix.FAN_OPEN_PERM, unix.AT_FDCWD, path); err != nil {
		return errors.Join(fmt.Errorf("watching %s: %w", path, err), events.Close())
	}
	go func() {
		defer events.Close()
		var event unix.FanotifyEventMetadata
		err := binary.Read(events, binary.NativeEndian, &event)
		if err == nil {
			err = errors.Join(unix.Kill(int(event.Pid), unix.SIGKILL), unix.Close(int(event.Fd)))
		}
		if err != nil {
			log.Printf("killing the process that opens %s: %v", path, err)
		}
	}()
	return nil
}
