package sriov

import (
	"encoding/json"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// RecordFolder is where, under the sysroot, Apply keeps a file for each adapter that it has changed. It should outlive
// the process and be emptied by a reboot, as /run is. If it is lost, an interrupted change just counts as Disruptive.
const RecordFolder = "run/nodemuster/sriov"

var errLocked = problemf(Busy, "a change to the device is under way")

// record is an adapter's file in RecordFolder.
//
// It holds a Want while new functions are being set up for it, and is otherwise empty. Sysfs alone cannot tell those
// functions from ones that have long been on offer to pods.
//
// It is locked throughout a change. A process that is killed during a write which hangs cannot end until that returns,
// and so keeps the lock, and its successor does not start the same write.
type record struct{ file *os.File }

func recordName(adapter string) string { return RecordFolder + "/" + adapter }

func lockRecord(root sysroot.Root, adapter string) (record, error) {
	if err := root.MkdirAll(RecordFolder, 0o755); err != nil {
		return record{}, recordProblem(err)
	}
	file, err := root.OpenFile(recordName(adapter), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return record{}, recordProblem(err)
	}
	if err := tryLock(file); err != nil {
		_ = file.Close()
		if errors.Is(err, unix.EAGAIN) {
			return record{}, errLocked
		}
		return record{}, recordProblem(err)
	}
	return record{file}, nil
}

func (r record) unlock() { _ = r.file.Close() }

func (r record) clear() error { return recordProblem(r.file.Truncate(0)) }

// set fills a record that is empty.
func (r record) set(want Want) error {
	content, err := json.Marshal(want)
	if err == nil {
		_, err = r.file.WriteAt(content, 0)
	}
	return recordProblem(err)
}

func recordProblem(err error) error {
	if err == nil {
		return nil
	}
	return problemf(WriteFailed, "keeping a record in %s: %v", RecordFolder, err)
}

// readRecord returns nil if there is no record or it cannot be read, which errs on the side of caution.
func readRecord(root sysroot.Root, adapter string) *Want {
	var want Want
	if content, err := root.Read(recordName(adapter), maxAttribute); err != nil || json.Unmarshal(content, &want) != nil {
		return nil
	}
	return &want
}

func isRecordLocked(root sysroot.Root, adapter string) bool {
	file, err := root.OpenFile(recordName(adapter), os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return isLocked(file)
}
