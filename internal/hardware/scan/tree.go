package scan

import (
	"os"
	"path"

	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// node is a function in the PCI hierarchy. A copy of sysfs may have bridges that its bus does not list.
type node struct {
	address  string
	path     string // its folder, with no symbolic link to follow
	parent   *node  // nil on a root bus
	isBridge bool   // some function is below it
}

// tree is the PCI hierarchy, by address.
type tree map[string]*node

// readTree finds the place of every function on the bus.
func readTree(b bus) tree {
	t := tree{}
	for _, f := range b.functions {
		target, _ := os.Readlink(f.dir.path)
		if path.Base(target) != f.address {
			t[f.address] = &node{address: f.address, path: f.dir.path}
			continue
		}
		if !path.IsAbs(target) {
			target = path.Join(path.Dir(f.dir.path), target)
		}
		t.add(target)
	}
	return t
}

// add adds the function in a folder, and the bridges above it. It returns nil if the folder is not a function's.
func (t tree) add(dir string) *node {
	address := path.Base(dir)
	if t[address] == nil && sysroot.IsPCIAddress(address) {
		// The parent is added first, so that not even a damaged copy can make a loop.
		parent := t.add(path.Dir(dir))
		if parent != nil {
			parent.isBridge = true
		}
		t[address] = &node{address: address, path: dir, parent: parent}
	}
	return t[address]
}

// top returns the root port above a node, or the node itself if it is on a root bus.
func (n *node) top() *node {
	for n.parent != nil {
		n = n.parent
	}
	return n
}

func (n *node) folder(errs *scanErrors) folder {
	return folder{path: n.path, subject: n.address, errs: errs}
}
