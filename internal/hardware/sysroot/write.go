package sysroot

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var (
	errOutside     = errors.New("a symbolic link leads out of the sysroot")
	errRunningFile = errors.New("the sysroot is a copy, but this file is the running kernel's")
)

// New returns the Root for a folder, which is Live if its sys/ is a mounted sysfs.
func New(folder string) Root {
	var stat unix.Statfs_t
	return Root{Path: folder, Live: unix.Statfs(filepath.Join(folder, "sys"), &stat) == nil && isSysfs(&stat)}
}

// Write sets a sysfs attribute with a single write. In a copy the file then holds just the value, and is created if the
// copy lacks it. The empty value is written as a newline, because sysfs ignores a write of no bytes.
func (r Root) Write(name, value string) error {
	flags := os.O_WRONLY
	if !r.Live {
		flags |= os.O_CREATE
	}
	if value == "" {
		value = "\n"
	}
	file, err := r.OpenFile(name, flags, 0o644)
	if err != nil {
		return writeError(name, err)
	}
	defer file.Close()
	if !r.Live {
		if err := file.Truncate(0); err != nil {
			return writeError(name, err)
		}
	}
	_, err = file.WriteString(value)
	return writeError(name, err)
}

// OpenFile opens a regular file that is inside the Root, wherever the links on the way to it lead. Unlike Resolve, it
// does not trust the links in sys/. The flags must not include O_TRUNC, which would act before the file is checked.
func (r Root) OpenFile(name string, flags int, mode fs.FileMode) (*os.File, error) {
	root, inside, err := r.confine(name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// The type is checked first, because merely opening a device can have an effect.
	if info, err := root.Stat(inside); err == nil && !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	file, err := root.OpenFile(inside, flags|unix.O_NONBLOCK|unix.O_NOCTTY, mode)
	if err != nil {
		return nil, err
	}
	// A part of the real sysfs may be mounted inside a copy.
	var stat unix.Statfs_t
	if err = unix.Fstatfs(int(file.Fd()), &stat); err == nil && isSysfs(&stat) && !r.Live {
		err = errRunningFile
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// MkdirAll creates a folder and its parents inside the Root.
func (r Root) MkdirAll(name string, mode fs.FileMode) error {
	root, err := os.OpenRoot(r.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.MkdirAll(name, mode)
}

// confine resolves the links to a file's folder, because os.Root refuses an absolute link even if it stays inside.
// os.Root then guards against a link that changes meanwhile, and against one in place of the file itself.
func (r Root) confine(name string) (root *os.Root, inside string, err error) {
	top, err := filepath.Abs(r.Path)
	if err == nil {
		top, err = filepath.EvalSymlinks(top)
	}
	if err != nil {
		return nil, "", err
	}
	folder, err := filepath.EvalSymlinks(filepath.Join(top, path.Dir(name)))
	if err != nil {
		return nil, "", err
	}
	inside, err = filepath.Rel(top, filepath.Join(folder, path.Base(name)))
	if err != nil || !filepath.IsLocal(inside) {
		return nil, "", errOutside
	}
	root, err = os.OpenRoot(top)
	return root, inside, err
}

func writeError(name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: "write", Path: name, Err: err}
}
