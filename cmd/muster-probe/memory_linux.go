package main

import "golang.org/x/sys/unix"

// Where transparent huge pages are always on, they round each small part of the heap up to 2 MiB, and the kernel fills in
// again what Go gives back. A failure costs only that memory.
func init() { _ = unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0) }
