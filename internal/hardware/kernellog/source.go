package kernellog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nodemuster/nodemuster/internal/wake"
)

// maxRecord is the size of the longest record that any kernel gives, with its header and its escapes.
const maxRecord = 8 << 10

// errReplaced means that the path no longer leads to what has been read, and must be opened again.
var errReplaced = errors.New("the log was replaced")

// source is an open log.
type source interface {
	// read passes on a limited number of records without waiting for any, and reports whether there may be more. A
	// record's text is valid only during the call.
	read(each func(record)) (more bool, err error)
	// uptime returns the present time by the clock of the records.
	uptime() (time.Duration, error)
	close()
}

// watcher notifies a Signal of changes to files.
type watcher interface {
	// watchFolder is for files that come and go, and watchFile for writes. Each replaces its earlier watch.
	watchFolder(path string)
	watchFile(path string)
	close()
}

func openSource(options Options, readable wake.Signal, watcher watcher) (source, error) {
	// The type is checked first, because merely opening some devices has effects, and opening a pipe blocks.
	info, err := os.Stat(options.Path)
	if err == nil && isKmsg(info) {
		return openDevice(options.Path, readable)
	}
	// The watches come before the file is opened, so that no change falls between the two.
	watcher.watchFolder(filepath.Dir(options.Path))
	if info, err = os.Stat(options.Path); err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is neither the kernel's log device nor a regular file", options.Path)
	}
	watcher.watchFile(options.Path)
	return openFile(options.Path, options.Sysroot)
}
