package sriovtest

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Watch acts on what is written to sriov_numvfs, bind, unbind and drivers_probe, until ctx ends. The writer gets no
// error and never blocks: a write that the kernel would refuse is undone, and one that it would block takes effect late.
// Other files just keep what is written to them, so no MTU is refused, and neither Writes nor Harm lists one.
func (k *Kernel) Watch(ctx context.Context) error {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	blocked := map[string]Write{}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if err := k.handleWrittenFiles(blocked); err != nil {
				return err
			}
		}
	}
}

func (k *Kernel) handleWrittenFiles(blocked map[string]Write) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.writtenFiles() {
		if blocked[w.Name] != w {
			k.receive(w)
		}
		if blocked[w.Name] = w; k.isBlocked(w) {
			continue
		}
		delete(blocked, w.Name)
		address, attribute := w.subject()
		if attribute == "" {
			// The file is emptied first, because the writer may use it again as soon as it sees the effect.
			if err := os.Truncate(k.path(w.Name), 0); err != nil {
				return err
			}
		}
		err := k.handle(w)
		if _, refused := err.(unix.Errno); refused { //nolint:errorlint // An error that wraps one is the tree's own.
			if err = nil; attribute == numVFs {
				a := k.adapter(address)
				err = k.showCount(a, a.NumVFs)
			}
		}
		if err != nil {
			return fmt.Errorf("handling a write to %s: %w", w.Name, err)
		}
	}
	return nil
}

func (k *Kernel) writtenFiles() []Write {
	var writes []Write
	look := func(name, unwritten string) {
		// A file is empty for a moment while it is written.
		if value := k.read(name); value != "" && value != unwritten {
			writes = append(writes, Write{name, value})
		}
	}
	for _, a := range k.adapters {
		look(devices+a.Address+"/"+numVFs, strconv.Itoa(a.NumVFs))
	}
	loaded, _ := os.ReadDir(k.path(drivers))
	for _, file := range []string{"/unbind", "/bind"} {
		for _, driver := range loaded {
			look(drivers+driver.Name()+file, "")
		}
	}
	look(probeFile, "")
	return writes
}
