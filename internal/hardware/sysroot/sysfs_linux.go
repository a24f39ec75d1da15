package sysroot

import "golang.org/x/sys/unix"

func isSysfs(stat *unix.Statfs_t) bool { return stat.Type == unix.SYSFS_MAGIC }
