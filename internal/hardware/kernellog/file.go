package kernellog

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// overlap is how many of the bytes that were last read are read again, to see that the file still has them. Its size
// would not show that it has been truncated and has grown back.
const overlap = 1 << 10

// file is a regular file of records that something else appends to.
type file struct {
	handle  *os.File
	info    os.FileInfo
	sysroot string

	buffer []byte
	offset int64
	// tail is what lies just before the offset.
	tail []byte
	// line is a line whose newline has not been read yet. It stops growing once it is too long for a record.
	line []byte
}

func openFile(path, sysroot string) (source, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return &file{handle: handle, info: info, sysroot: sysroot, buffer: make([]byte, 32<<10)}, nil
}

func (f *file) read(each func(record)) (more bool, err error) {
	// The path is looked at before the read, so that the last lines of a file that has been rotated are not lost.
	current, err := os.Stat(f.handle.Name())
	replaced := err != nil || !os.SameFile(current, f.info)
	if more, err = f.readChunk(each); !more && err == nil && replaced {
		err = errReplaced
	}
	return more, err
}

func (f *file) readChunk(each func(record)) (more bool, err error) {
	n, err := f.handle.ReadAt(f.buffer, f.offset-int64(len(f.tail)))
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	fresh, intact := bytes.CutPrefix(f.buffer[:n], f.tail)
	if !intact {
		return false, errReplaced
	}
	f.offset += int64(len(fresh))
	f.tail = append(f.tail[:0], f.buffer[max(0, n-overlap):n]...)
	for piece := range bytes.Lines(fresh) {
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		f.line = append(f.line, piece[:min(len(piece), maxRecord+1-len(f.line))]...)
		if !ended {
			break
		}
		if r, ok := parseRecord(f.line); ok && len(f.line) <= maxRecord {
			each(r)
		}
		f.line = f.line[:0]
	}
	return n == len(f.buffer), nil
}

// uptime reads the sysroot's proc/uptime. Without one, the newest line in the file is taken to be of this moment.
func (f *file) uptime() (time.Duration, error) {
	text, _ := os.ReadFile(filepath.Join(f.sysroot, "proc", "uptime"))
	seconds, _, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	if uptime, err := time.ParseDuration(seconds + "s"); err == nil {
		return uptime, nil
	}
	var newest time.Duration
	pass := file{handle: f.handle, buffer: f.buffer}
	for {
		more, err := pass.readChunk(func(r record) { newest = max(newest, r.uptime) })
		if !more {
			return newest, err
		}
	}
}

func (f *file) close() { _ = f.handle.Close() }
