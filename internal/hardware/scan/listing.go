package scan

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// listing says what came of listing a folder.
type listing int

const (
	unlisted listing = iota // the listing failed or did not return
	noFolder
	emptyFolder
	hasEntries
)

func (l listing) isNothing() bool { return l == noFolder || l == emptyFolder }

// entries returns the sorted names in the folder, which need not exist.
func (f folder) entries() ([]string, listing) {
	names, err := f.names()
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil, noFolder
	case err != nil:
		f.recordIncomplete("", err)
		return names, unlisted
	case len(names) == 0:
		return nil, emptyFolder
	default:
		return names, hasEntries
	}
}

func (f folder) list() []string {
	names, _ := f.entries()
	return names
}

// listQuietly is like list, for a folder that holds no device, so that an error leaves the scan complete.
func (f folder) listQuietly() []string {
	names, err := f.names()
	if isFailure(err) {
		f.recordError("", err)
	}
	return names
}

// stillExists reports whether a folder is there after its attributes were read. If it is not, what was read is in doubt.
func (f folder) stillExists() bool {
	exists := f.has(".")
	if !exists {
		f.recordIncomplete("", errors.New("vanished during the scan"))
	}
	return exists
}

func (f folder) names() ([]string, error) {
	dir, err := os.OpenFile(f.path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (f folder) has(name string) bool {
	return unix.Access(f.path+"/"+name, unix.F_OK) == nil
}
