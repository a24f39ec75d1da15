// Image packs static programs into an OCI image archive, with no container engine and no base image.
// The same inputs give the same bytes.
//
//	image -name REFERENCE -out FILE [-pci-ids FILE] [-ca-file FILE] ARCH=PROGRAM...
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

var (
	name   = flag.String("name", "", "the image's reference, with its tag")
	out    = flag.String("out", "", "the archive to write")
	pciIDs = flag.String("pci-ids", "", "a pci.ids file to include")
	caFile = flag.String("ca-file", "", "a PEM file to include as the system's certificate authorities")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *name == "" || *out == "" || flag.NArg() == 0 {
		log.Fatal("usage: image -name REFERENCE -out FILE [-pci-ids FILE] [-ca-file FILE] ARCH=PROGRAM...")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var index v1.ImageIndex = empty.Index
	for _, argument := range flag.Args() {
		arch, program, _ := strings.Cut(argument, "=")
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := build(platform, program)
		if err != nil {
			return fmt.Errorf("%s: %w", argument, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return write(index)
}

func build(platform v1.Platform, program string) (v1.Image, error) {
	entrypoint := filepath.Base(program)
	files := fstest.MapFS{}
	sources := map[string]string{entrypoint: program, "usr/share/misc/pci.ids": *pciIDs, "etc/ssl/certs/ca-certificates.crt": *caFile}
	for path, source := range sources {
		if source == "" {
			continue
		}
		content, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		files[path] = &fstest.MapFile{Data: content}
	}
	var packed bytes.Buffer
	if err := pack(&packed, files); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture,
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/" + entrypoint}, User: "65532:65532"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

func write(index v1.ImageIndex) error {
	dir, err := os.MkdirTemp("", "image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	if err := path.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name":          *name,
		"org.opencontainers.image.ref.name": *name,
	})); err != nil {
		return err
	}
	archive, err := os.Create(*out)
	if err != nil {
		return err
	}
	return errors.Join(pack(archive, os.DirFS(dir)), archive.Close())
}

// pack writes a tar archive with no times and no owners, in which anyone may read or run anything.
func pack(to io.Writer, files fs.FS) error {
	archive := tar.NewWriter(to)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: 0o755})
		}
		content, err := fs.ReadFile(files, path)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: path, Mode: 0o755, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	return errors.Join(err, archive.Close())
}
