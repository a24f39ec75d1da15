//go:build !linux

package sysroot

import "golang.org/x/sys/unix"

func isSysfs(*unix.Statfs_t) bool { return false }
