package sriovtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nodemuster/nodemuster/internal/hardware/sysfstest"
)

// Limit makes an adapter's driver enable at most this many functions, and still report success.
func (k *Kernel) Limit(adapter string, count int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.adapter(adapter).limit = count
}

// Postpone keeps an adapter's new functions off the bus until appear is called.
func (k *Kernel) Postpone(adapter string) (appear func() error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	a := k.adapter(adapter)
	a.postponed = true
	return func() error {
		return k.Change(func(*sysfstest.Tree) error {
			a.postponed = false
			return k.addFunctions(a)
		})
	}
}

// Hang blocks every write to an adapter or its functions until resume is called.
func (k *Kernel) Hang(adapter string) (resume func()) {
	set := func(hung bool) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.adapter(adapter).hung = hung
		k.changed.Broadcast()
	}
	set(true)
	return func() { set(false) }
}

type use int

const (
	unused use = iota
	open
	inPod
	enslaved
)

// ErrUnusable is the error for a function that does not exist, has no driver, or is in use already.
var ErrUnusable = errors.New("the virtual function cannot be used")

// Use takes a virtual function as a pod would, until Release. It opens one that is bound to VFIO, and otherwise moves
// its interfaces into another namespace.
func (k *Kernel) Use(address string) error {
	return k.take(address, func(f *function) error {
		if f.driver == VFIO {
			f.use = open
			return k.tree.Set(address, "enable", "1")
		}
		f.use = inPod
		// The interfaces keep their MTU while they are away.
		if err := os.RemoveAll(k.podPath(address)); err != nil {
			return err
		}
		net := k.tree.Path(address, "net")
		return errors.Join(os.Mkdir(k.podPath(address), 0o755), moveEntries(net, k.podPath(address)))
	})
}

// Enslave puts a virtual function's interfaces under bond0, until Release.
func (k *Kernel) Enslave(address string) error {
	return k.take(address, func(f *function) (err error) {
		if f.driver == VFIO {
			return ErrUnusable
		}
		f.use = enslaved
		for _, link := range k.upperLinks(address) {
			err = errors.Join(err, os.Symlink("../../../../../virtual/net/bond0", link))
		}
		return err
	})
}

// Release ends the use of a virtual function, if there is any.
func (k *Kernel) Release(address string) error {
	return k.Change(func(tree *sysfstest.Tree) (err error) {
		f := k.functions[address]
		if f == nil {
			return nil
		}
		switch f.use {
		case open:
			err = tree.Set(address, "enable", "0")
		case inPod:
			err = moveEntries(k.podPath(address), tree.Path(address, "net"))
		case enslaved:
			for _, link := range k.upperLinks(address) {
				err = errors.Join(err, os.Remove(link))
			}
		}
		f.use = unused
		k.changed.Broadcast()
		return err
	})
}

func (k *Kernel) take(address string, take func(*function) error) error {
	return k.Change(func(*sysfstest.Tree) error {
		f := k.functions[address]
		if f == nil || f.driver == "" || f.use != unused {
			return fmt.Errorf("%s: %w", address, ErrUnusable)
		}
		return take(f)
	})
}

func (k *Kernel) podPath(address string) string { return k.path(".pod-" + address) }

func (k *Kernel) upperLinks(address string) (links []string) {
	entries, _ := os.ReadDir(k.tree.Path(address, "net"))
	for _, entry := range entries {
		links = append(links, k.tree.Path(address, "net", entry.Name(), "upper_bond0"))
	}
	return links
}

func moveEntries(from, to string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
	}
	return err
}
