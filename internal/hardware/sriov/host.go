package sriov

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// Options adjusts a Host. The zero value is right outside tests.
type Options struct {
	// SettleTimeout is how long the kernel has to show the effect of a write that has returned. The default is 5 s.
	SettleTimeout time.Duration
	// HangTimeout is how long one read or write may take before it is reported as Hung. The default is a minute.
	HangTimeout time.Duration
	// Write stands in for sysroot.Root.Write, so that a test can play the kernel.
	Write func(name, value string) error
}

// Host is the adapters under one sysroot. Its methods may be called concurrently.
type Host struct {
	root    sysroot.Root
	options Options
	// busFiles is locked from a write to a file that all devices share until its effect shows. It is nil on a running
	// kernel, which handles each write as it comes. Whatever watches a copy would see only the last of two.
	busFiles *sync.Mutex

	mu      sync.Mutex
	reading map[string]chan struct{}  // by adapter; closed when the read returns
	writing map[string]abandonedWrite // by adapter
}

// Open returns the Host whose sys/ is in a folder. Apply also needs to write to RecordFolder there.
func Open(folder string, options Options) (*Host, error) {
	root := sysroot.New(folder)
	if _, err := root.List("sys", maxEntries); err != nil {
		return nil, fmt.Errorf("sysroot %q must be the folder that holds sys/: %w", folder, err)
	}
	h := &Host{root: root, options: options, reading: map[string]chan struct{}{}, writing: map[string]abandonedWrite{}}
	h.options.SettleTimeout = cmp.Or(options.SettleTimeout, 5*time.Second)
	h.options.HangTimeout = cmp.Or(options.HangTimeout, time.Minute)
	if options.Write == nil {
		h.options.Write = root.Write
		if !root.Live {
			h.busFiles = &sync.Mutex{}
		}
	}
	return h, nil
}

// List returns the sorted addresses of the network adapters that have SR-IOV.
func (h *Host) List() ([]string, error) {
	sysfs := files{h.root}
	addresses, err := sysfs.names(devicesFolder)
	return slices.DeleteFunc(addresses, func(address string) bool {
		if _, err := sysfs.stat(devicePath(address, "sriov_totalvfs")); err != nil || !sysroot.IsPCIAddress(address) {
			return true
		}
		// GPUs and NVMe drives have SR-IOV too. These classes are the network controllers, and InfiniBand's older one.
		class, _ := sysfs.text(devicePath(address, "class"))
		return !strings.HasPrefix(class, "0x02") && !strings.HasPrefix(class, "0x0c06")
	}), err
}

// Read returns the state of the physical function at a PCI address. It changes nothing. While the adapter is being
// changed it has no state, and the Problem is Busy or Hung.
func (h *Host) Read(ctx context.Context, address string) (State, error) {
	if !sysroot.IsPCIAddress(address) {
		return State{}, problemf(Invalid, "%.80q is not a PCI address", address)
	}
	if problem := h.pendingWrite(address); problem != nil {
		return State{}, problem
	}
	if isRecordLocked(h.root, address) {
		return State{}, errLocked
	}
	return h.readState(ctx, address)
}

func (h *Host) readState(ctx context.Context, address string) (State, error) {
	return readInTime(ctx, h, address, func() (State, error) { return newReader(h.root).state(address) })
}

// readInTime runs a read that may block on a lock in the kernel, and gives up on it after HangTimeout. An adapter has
// only one read at a time, so that those which block do not pile up.
func readInTime[T any](ctx context.Context, h *Host, adapter string, read func() (T, error)) (T, error) {
	var value, none T
	var err error
	deadline := time.After(h.options.HangTimeout)
	for ctx.Err() == nil {
		done, ours := h.beginRead(adapter)
		if ours {
			go func() {
				defer h.endRead(adapter)
				value, err = read()
			}()
		}
		select {
		case <-done:
			if ours {
				return value, err
			}
		case <-deadline:
			return none, problemf(Hung, "reading the device has not returned within %s", h.options.HangTimeout)
		case <-ctx.Done():
		}
	}
	return none, ctx.Err()
}

// beginRead returns the channel of the adapter's read, and whether that is the caller's and not an earlier one.
func (h *Host) beginRead(adapter string) (done <-chan struct{}, ours bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ours = h.reading[adapter] == nil; ours {
		h.reading[adapter] = make(chan struct{})
	}
	return h.reading[adapter], ours
}

func (h *Host) endRead(adapter string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.reading[adapter])
	delete(h.reading, adapter)
}
