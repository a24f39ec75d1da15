package sriov

import (
	"os"

	"golang.org/x/sys/unix"
)

// These locks belong to an open file and not to a process, so they also keep two goroutines apart. Unlike flock's, they
// can be tested without being taken.

func tryLock(file *os.File) error {
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

func isLocked(file *os.File) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}
