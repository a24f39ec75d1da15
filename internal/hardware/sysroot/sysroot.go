// Package sysroot reads a machine's files from the folder in which they are mounted or copied. No symbolic link leads
// out of that folder, no FIFO blocks a read, and no file is read past a limit.
package sysroot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
)

var errNotRegular = errors.New("not a regular file")

// Root is the folder that stands for a machine's /. Its methods take names such as etc/os-release, and their errors are
// *fs.PathError with that name.
type Root struct {
	Path string
	// Live is true if sys/ is the running kernel's. proc/ is then this process's own, which shows the same kernel.
	Live bool
}

// Resolve returns the path at which this process finds a name, which need not exist.
func (r Root) Resolve(name string) (string, error) {
	switch top, _, _ := strings.Cut(name, "/"); {
	case top == "proc" && r.Live, r.Path == "/":
		return "/" + name, nil
	case top == "proc", top == "sys":
		// The kernel's links are all relative, and following them one by one would triple the cost of a scan.
		return r.Path + "/" + name, nil
	default:
		// SecureJoin refuses a root that has .. in it.
		root, err := filepath.Abs(r.Path)
		if err != nil {
			return "", err
		}
		return securejoin.SecureJoin(root, name)
	}
}

// Read returns the content of a regular file. One of more than limit bytes is an error.
func (r Root) Read(name string, limit int) ([]byte, error) {
	content, err := r.ReadStart(name, limit+1)
	if len(content) > limit {
		return nil, Error(name, fmt.Errorf("more than %d bytes", limit))
	}
	return content, err
}

// ReadStart returns up to limit bytes from the start of a regular file.
func (r Root) ReadStart(name string, limit int) ([]byte, error) {
	path, err := r.Resolve(name)
	if err != nil {
		return nil, Error(name, err)
	}
	content, err := readFile(path, limit)
	return content, Error(name, err)
}

func readFile(path string, limit int) ([]byte, error) {
	// The type is checked first, because merely opening a device can have an effect.
	var stat unix.Stat_t
	switch err := unix.Stat(path, &stat); {
	case err != nil:
		return nil, err
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return nil, unix.EISDIR
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil, errNotRegular
	}
	// An os.File would add several system calls to each read, and would wait on a file that has just become a FIFO.
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	// The size is only a hint: sysfs gives 4096 for every file, and proc gives 0.
	content := make([]byte, 0, min(max(stat.Size+1, 512), int64(limit)))
	for len(content) < limit {
		content = slices.Grow(content, 1)
		n, err := unix.Read(fd, content[len(content):min(cap(content), limit)])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, err
		case n == 0:
			return content, nil
		default:
			content = content[:len(content)+n]
		}
	}
	return content, nil
}

// List returns the sorted names in a folder. More than limit of them is an error.
func (r Root) List(name string, limit int) ([]string, error) {
	path, err := r.Resolve(name)
	if err != nil {
		return nil, Error(name, err)
	}
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, Error(name, err)
	}
	defer folder.Close()
	var names []string
	for len(names) <= limit {
		more, err := folder.Readdirnames(256)
		switch names = append(names, more...); {
		case errors.Is(err, io.EOF):
			slices.Sort(names)
			return names, nil
		case err != nil:
			return nil, Error(name, err)
		}
	}
	return nil, Error(name, fmt.Errorf("more than %d entries", limit))
}

// Error returns a *fs.PathError for a name under a Root, or nil if err is nil.
func Error(name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: "read", Path: name, Err: err}
}

// ValidUTF8 replaces invalid bytes, which a protobuf string may not contain. A machine's names and files can be any bytes.
func ValidUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
