package feature

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	// Folder is where vendors' tools write feature files, under the sysroot.
	Folder = "etc/kubernetes/node-feature-discovery/features.d"

	maxFileSize = 64 << 10
	maxFiles    = 64
	// maxEntries also counts the hidden files.
	maxEntries = 4096
	// maxTotalSize bounds the labels of all files together, so that they cannot make a report too large to be accepted.
	maxTotalSize = 1 << 20
)

var hashSeed = maphash.MakeSeed()

// Files reads one machine's feature files repeatedly. It is not safe for concurrent use.
type Files struct {
	Root   sysroot.Root
	parsed map[string]parsedFile // by name
}

type parsedFile struct {
	hash       uint64
	nextExpiry time.Time
	source     *pb.FeatureSource
	size       int
}

// Read returns the files by name, which the caller must not modify. A file that is wrong has an error of its own, so
// Read fails only if the folder cannot be listed.
func (f *Files) Read(now time.Time) ([]*pb.FeatureSource, error) {
	names, err := f.Root.List(Folder, maxEntries)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Tools write a hidden file and then rename it, so that nobody reads half of one.
	names = slices.DeleteFunc(names, func(name string) bool { return name[0] == '.' })
	if len(names) > maxFiles {
		return nil, sysroot.Error(Folder, fmt.Errorf("more than %d files", maxFiles))
	}
	var sources []*pb.FeatureSource
	parsed, total := map[string]parsedFile{}, 0
	for _, name := range names {
		file, err := f.readFile(name, now)
		if err == nil && total+file.size > maxTotalSize {
			err = fmt.Errorf("with it, the files have more than %d bytes of labels", maxTotalSize)
		}
		switch {
		case err == nil:
			sources, parsed[name], total = append(sources, file.source), file, total+file.size
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EISDIR):
			// It was deleted meanwhile, or it is a folder.
		default:
			sources = append(sources, &pb.FeatureSource{Name: sysroot.ValidUTF8(name), Error: sysroot.ValidUTF8(err.Error())})
		}
	}
	f.parsed = parsed
	return sources, nil
}

func (f *Files) readFile(name string, now time.Time) (parsedFile, error) {
	content, err := f.Root.Read(Folder+"/"+name, maxFileSize)
	if err != nil {
		return parsedFile{}, errors.Unwrap(err)
	}
	file, hash := f.parsed[name], maphash.Bytes(hashSeed, content)
	// A file with expired labels is parsed every time, because the clock may have been wrong and since been set back.
	if file.source == nil || file.hash != hash || file.source.GetExpired() || !file.nextExpiry.IsZero() && file.nextExpiry.Before(now) {
		file.source, file.nextExpiry = parseFile(sysroot.ValidUTF8(name), content, now)
		file.hash, file.size = hash, proto.Size(file.source)
	}
	return file, nil
}
