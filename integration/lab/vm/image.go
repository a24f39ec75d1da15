//go:build lab

package vm

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodemuster/nodemuster/integration/testenv"
)

// modules are loaded at boot, with those that they need.
var modules = []string{"virtio_pci", "virtio_console", "igb", "igbvf", "vfio_pci", "vfio_iommu_type1", "bonding", "8021q", "bridge", "aer_inject"}

// loader is where a dynamically linked program expects ld.so.
const loader = "ld-linux-x86-64.so.2"

// image is the guest's only file system, gathered in a folder.
type image struct {
	packages Packages
	kernel   Suite
	dir      string
	// modules has the path of each module in the kernel's package, and none for one that is built in or already added.
	modules map[string]string
	added   int
}

// writeImage gathers the guest's files in an empty folder, and returns them as an initramfs.
func (p Packages) writeImage(ctx context.Context, kernel Suite, dir string) ([]byte, error) {
	im := &image{packages: p, kernel: kernel, dir: dir, modules: map[string]string{}}
	for _, name := range []string{"bin", "dev", "etc", "lib", "lib64", "modules", "proc", "sys", "tmp"} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o755); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(
		im.addProgram(testenv.Binary("lab-agent"), "init"),
		im.addProgram(testenv.Binary("muster"), "bin/muster"),
		im.addProgram(testenv.Binary("muster-probe"), "bin/muster-probe"),
		im.addProgram(testenv.Binary("muster-provisioner"), "bin/muster-provisioner"),
		im.addProgram(p.program("bin/busybox"), "bin/busybox"),
		im.addProgram(p.program("bin/ip"), "bin/ip"),
		im.addModules(ctx),
		os.WriteFile(filepath.Join(dir, "etc/os-release"), []byte("ID=lab\nVERSION_ID=1\n"), 0o644),
	); err != nil {
		return nil, fmt.Errorf("building the guest's image (`make lab` builds its programs): %w", err)
	}
	var names bytes.Buffer
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		fmt.Fprintln(&names, name)
		// Whatever the umask is, the unprivileged user must be able to run the programs.
		return errors.Join(err, os.Chmod(filepath.Join(dir, name), 0o755))
	}); err != nil {
		return nil, err
	}
	cpio := exec.CommandContext(ctx, p.program("bin/busybox"), "cpio", "-o", "-H", "newc", "-R", "0:0")
	cpio.Dir, cpio.Stdin = dir, &names
	return output(cpio)
}

// addProgram adds a program or a library, with the libraries that it needs.
func (im *image) addProgram(source, name string) error {
	target := filepath.Join(im.dir, name)
	if _, err := os.Stat(target); err == nil {
		return nil
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	file, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	libraries, err := file.ImportedLibraries()
	err = errors.Join(err, os.WriteFile(target, content, 0o755))
	for _, library := range libraries {
		folder := "lib/"
		if library == loader {
			folder = "lib64/"
		}
		err = errors.Join(err, im.addProgram(im.packages.library(library), folder+library))
	}
	return err
}

func (im *image) addModules(ctx context.Context) error {
	list, err := im.packages.kernelFile(im.kernel, "lib/modules/*/modules.builtin")
	if err != nil {
		return err
	}
	builtIn, err := os.ReadFile(list)
	if err != nil {
		return err
	}
	for path := range strings.FieldsSeq(string(builtIn)) {
		im.modules[moduleName(path)] = ""
	}
	if err := filepath.WalkDir(filepath.Dir(list), func(path string, _ fs.DirEntry, err error) error {
		if slices.Contains([]string{".ko", ".xz"}, filepath.Ext(path)) {
			im.modules[moduleName(path)] = path
		}
		return err
	}); err != nil {
		return err
	}
	for _, name := range modules {
		if err := im.addModule(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// addModule adds a module after those that it needs. It is decompressed here, because the guest would be slow at that.
func (im *image) addModule(ctx context.Context, name string) error {
	path, known := im.modules[name]
	if !known {
		return fmt.Errorf("the kernel in %s has no module %s", im.kernel, name)
	}
	if path == "" {
		return nil
	}
	im.modules[name] = ""
	content, err := os.ReadFile(path)
	if filepath.Ext(path) == ".xz" {
		content, err = output(exec.CommandContext(ctx, im.packages.program("bin/busybox"), "xzcat", path))
	}
	if err != nil {
		return err
	}
	_, info, _ := bytes.Cut(content, []byte("\x00depends="))
	depends, _, _ := bytes.Cut(info, []byte{0})
	for needed := range strings.FieldsFuncSeq(string(depends), func(r rune) bool { return r == ',' }) {
		if err := im.addModule(ctx, moduleName(needed)); err != nil {
			return err
		}
	}
	im.added++
	return os.WriteFile(filepath.Join(im.dir, fmt.Sprintf("modules/%03d-%s", im.added, name)), content, 0o644)
}

func moduleName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return strings.ReplaceAll(name, "-", "_")
}
