package host

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"strconv"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	// maxAttribute is more than any of the sysfs attributes that are read.
	maxAttribute = 1024
	// maxEntries is more than any of the sysfs folders that are listed.
	maxEntries = 16384
	// maxDevices is as many disks, USB devices or NVDIMM devices as a Host may list.
	maxDevices = 1024
)

// files has the methods that read each fact.
type files struct{ sysroot.Root }

// text reads an attribute.
func (f files) text(name string) (string, error) {
	content, err := f.Read(name, maxAttribute)
	return sysroot.ValidUTF8(strings.TrimSpace(string(content))), err
}

// optionalText reads an attribute, which is empty if it does not exist.
func (f files) optionalText(name string) (string, error) {
	text, err := f.text(name)
	return text, unlessMissing(err)
}

// number reads an attribute that is a whole number.
func (f files) number(name string) (int64, error) {
	text, err := f.text(name)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, sysroot.Error(name, fmt.Errorf("%.40q is not a number", text))
	}
	return n, nil
}

// optionalList lists a folder, which is empty if it does not exist.
func (f files) optionalList(name string) ([]string, error) {
	names, err := f.List(name, maxEntries)
	return names, unlessMissing(err)
}

func (f files) exists(name string) (bool, error) {
	path, err := f.Resolve(name)
	if err == nil {
		_, err = os.Stat(path)
	}
	return err == nil, unlessMissing(sysroot.Error(name, err))
}

// firstOf returns the first of several files that can be read. If none can, its error is that of the first that exists.
func (f files) firstOf(limit int, names ...string) (name string, content []byte, err error) {
	for _, name := range names {
		content, thisErr := f.Read(name, limit)
		if thisErr == nil {
			return name, content, nil
		}
		if err == nil || isMissing(err) && !isMissing(thisErr) {
			err = thisErr
		}
	}
	return "", nil, err
}

// parseOnChange reads a fact from a large file, which is parsed again only when its content has changed. A copy of a
// machine is read at every scan.
func parseOnChange(load func() (name string, content []byte, err error), parse func([]byte) (*pb.Host, error)) func() (*pb.Host, error) {
	var (
		seed   = maphash.MakeSeed()
		hash   uint64
		parsed *pb.Host
	)
	return func() (*pb.Host, error) {
		name, content, err := load()
		if err != nil {
			return nil, err
		}
		if latest := maphash.Bytes(seed, content); parsed == nil || latest != hash {
			hash = latest
			parsed, err = parse(content)
		}
		return parsed, sysroot.Error(name, err)
	}
}

// checkCount returns an error for a list that is longer than its field may be.
func checkCount(count, limit int, what string) error {
	if count > limit {
		return fmt.Errorf("more than %d %s", limit, what)
	}
	return nil
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func unlessMissing(err error) error {
	if isMissing(err) {
		return nil
	}
	return err
}
