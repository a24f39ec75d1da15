package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// KernelLog is a file of records in the format of /dev/kmsg, for a probe's --kernel-log.
type KernelLog struct {
	// Path is the file's. It exists, and starts empty.
	Path string

	t        T
	sequence int
}

// NewKernelLog creates an empty log in a temporary folder.
func NewKernelLog(t T) *KernelLog {
	t.Helper()
	log := &KernelLog{Path: filepath.Join(tempDir(t), "kmsg"), t: t}
	log.Reboot()
	return log
}

// Reboot empties the log and starts its sequence again.
func (l *KernelLog) Reboot() {
	l.t.Helper()
	l.sequence = 0
	l.Wrap()
}

// Wrap drops every line so far, as the kernel does when its buffer is full.
func (l *KernelLog) Wrap() {
	l.t.Helper()
	Check(l.t, os.WriteFile(l.Path, nil, 0o600))
}

// Xid appends the line in which NVIDIA's driver reports an Xid on the GPU at a PCI address. The first line is dated
// a millisecond after the boot, and each other a millisecond after the one before.
func (l *KernelLog) Xid(address string, number int, text string) {
	l.t.Helper()
	file, err := os.OpenFile(l.Path, os.O_WRONLY|os.O_APPEND, 0)
	Check(l.t, err)
	l.sequence++
	slot, _, _ := strings.Cut(address, ".")
	_, err = fmt.Fprintf(file, "4,%d,%d,-;NVRM: Xid (PCI:%s): %d, %s\n", l.sequence, l.sequence*1000, slot, number, text)
	Check(l.t, errors.Join(err, file.Close()))
}
