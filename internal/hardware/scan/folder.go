package scan

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	nodemusterv1 "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	// maxAttribute is longer than any attribute of one line that a scan reads, and maxPage than any other.
	maxAttribute = 256
	maxPage      = 2048
	// maxUnreadable keeps the report of a badly broken machine small enough to be accepted.
	maxUnreadable = 256
)

// open is a variable so that a test can make a read block.
var open = unix.Openat

// scanErrors collects the errors of one scan, or of one read in a batch.
type scanErrors struct {
	unreadable []*nodemusterv1.ReadError
	incomplete bool
}

// add records the errors that are not recorded yet.
func (e *scanErrors) add(errs ...*nodemusterv1.ReadError) {
	for _, err := range errs {
		same := func(other *nodemusterv1.ReadError) bool {
			return other.GetSubject() == err.GetSubject() && other.GetError() == err.GetError()
		}
		if len(e.unreadable) < maxUnreadable && !slices.ContainsFunc(e.unreadable, same) {
			e.unreadable = append(e.unreadable, err)
		}
	}
}

// folder reads the attributes in one sysfs folder. An attribute that is absent reads as unset. One that cannot be read
// does too, and the error is recorded.
type folder struct {
	path    string
	subject string // the Subject of the errors in this folder
	prefix  string // the path from the subject to here
	errs    *scanErrors
}

func (f folder) sub(name string) folder {
	f.path, f.prefix = f.path+"/"+name, f.prefix+name+"/"
	return f
}

// recordError records an error that cannot have hidden a device, so the scan still counts as complete.
func (f folder) recordError(name string, err error) {
	if pathError := (*fs.PathError)(nil); errors.As(err, &pathError) {
		err = pathError.Err
	}
	if name = path.Clean(f.prefix + name); name != "." {
		err = fmt.Errorf("%s: %w", name, err)
	}
	f.errs.add(&nodemusterv1.ReadError{Subject: sysroot.ValidUTF8(f.subject), Error: sysroot.ValidUTF8(err.Error())})
}

// recordIncomplete records an error that may have hidden a device, an interface or a port, and marks the scan as
// incomplete.
func (f folder) recordIncomplete(name string, err error) {
	f.errs.incomplete = true
	f.recordError(name, err)
}

// read returns up to limit bytes from the start of a file. It makes three system calls where os.ReadFile makes ten. It
// also never reads past the limit, which matters because reading a config file sends requests to the device.
func (f folder) read(name string, limit int) (string, error) {
	return readAt(unix.AT_FDCWD, f.path+"/"+name, limit)
}

// readAt is like read, for a name that is relative to an open folder.
func readAt(dirfd int, name string, limit int) (string, error) {
	var buffer [maxPage]byte
	fd, err := open(dirfd, name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	n := 0
	if err == nil {
		n, err = unix.Read(fd, buffer[:limit])
		_ = unix.Close(fd)
	}
	switch {
	case errors.Is(err, unix.EINTR):
		return readAt(dirfd, name, limit)
	case err != nil:
		return "", err
	}
	return string(buffer[:n]), nil
}

// isFailure reports whether a read went wrong. Drivers answer EINVAL or EOPNOTSUPP for what they do not have, such as
// the speed of a link that is down.
func isFailure(err error) bool {
	return err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.EOPNOTSUPP)
}

func (f folder) text(name string) string { return f.textUpTo(name, maxAttribute) }

// page reads an attribute of many lines.
func (f folder) page(name string) string { return f.textUpTo(name, maxPage) }

func (f folder) textUpTo(name string, limit int) string {
	content, err := f.read(name, limit)
	if isFailure(err) {
		f.recordError(name, err)
	}
	return sysroot.ValidUTF8(strings.TrimSpace(content))
}

// essential is like text, for an attribute without which a field of the device is unknown.
func (f folder) essential(name string) string {
	content, err := f.read(name, maxAttribute)
	if isFailure(err) {
		f.recordIncomplete(name, err)
	}
	return sysroot.ValidUTF8(strings.TrimSpace(content))
}

// number reads a count or an index. Sysfs writes -1 for unknown.
func (f folder) number(name string) *int32 {
	return parseNumber(f.text(name))
}

// target returns where a symbolic link points. It does not follow the link, which may dangle in a copy of sysfs.
func (f folder) target(name string) string {
	target, err := os.Readlink(path.Join(f.path, name))
	if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EINVAL) {
		f.recordError(name, err)
	}
	return sysroot.ValidUTF8(target)
}

// readLink returns the name of what a link points to, or "" if there is no link.
func (f folder) readLink(name string) (string, error) {
	target, err := os.Readlink(f.path + "/" + name)
	if isFailure(err) {
		return "", err
	}
	if target == "" {
		return "", nil
	}
	return sysroot.ValidUTF8(path.Base(target)), nil
}

// link is like readLink, and records the error.
func (f folder) link(name string) string {
	target, err := f.readLink(name)
	if err != nil {
		f.recordError(name, err)
	}
	return target
}

func parseNumber(text string) *int32 {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return nil
	}
	return new(int32(n))
}

// parseRate reads the number that starts "16.0 GT/s PCIe" or "400 Gb/sec (4X NDR)".
func parseRate(text string) *float64 {
	number, _, _ := strings.Cut(text, " ")
	rate, err := strconv.ParseFloat(number, 64)
	if err == nil && rate > 0 && rate < 1e9 {
		return &rate
	}
	return nil
}
