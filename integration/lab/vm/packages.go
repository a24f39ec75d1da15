//go:build lab

package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// Suite is a Debian suite, from which a kernel is taken.
type Suite string

// The suites.
const (
	Linux61  Suite = "bookworm"
	Linux612 Suite = "bookworm-backports"
)

// programs are the packages that are unpacked with all that they depend on. Bookworm's own qemu has no SR-IOV NIC.
var programs = []string{"qemu-system-x86", "iproute2", "busybox-static"}

// Packages is a folder of unpacked Debian packages. Nothing in it is installed, and it needs none of the host's libraries.
type Packages string

// Fetch fills a folder from the Debian mirror that the machine's apt uses, unless an earlier call has done so.
func Fetch(ctx context.Context, dir string) (Packages, error) {
	if _, err := os.Stat(dir); err == nil {
		return Packages(dir), nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil || runtime.GOARCH != "amd64" {
		return "", errors.New("the lab needs Debian 12 on amd64, because it takes qemu and its kernels from that release")
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	// The folder gets its name last, so that an interrupted download is not mistaken for a whole one.
	work, err := os.MkdirTemp(filepath.Dir(dir), "fetching-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := download(ctx, apt(work)); err != nil {
		return "", fmt.Errorf("fetching qemu and the kernels: %w", err)
	}
	return Packages(dir), os.Rename(filepath.Join(work, "unpacked"), dir)
}

func download(ctx context.Context, a apt) error {
	if err := a.configure(ctx); err != nil {
		return err
	}
	install := append([]string{"install", "--yes", "--download-only", "--no-install-recommends", "--target-release", string(Linux612)}, programs...)
	if _, err := a.run(ctx, "apt-get", install...); err != nil {
		return err
	}
	if err := a.unpack(ctx, "programs"); err != nil {
		return err
	}
	for _, suite := range []Suite{Linux61, Linux612} {
		dependencies, err := a.run(ctx, "apt-cache", "depends", "linux-image-amd64/"+string(suite))
		if err != nil {
			return err
		}
		kernel := regexp.MustCompile(`linux-image-\d\S+`).FindString(dependencies)
		if kernel == "" {
			return fmt.Errorf("linux-image-amd64 in %s names no kernel:\n%s", suite, dependencies)
		}
		if _, err := a.run(ctx, "apt-get", "download", kernel); err != nil {
			return err
		}
		if err := a.unpack(ctx, string(suite)); err != nil {
			return err
		}
	}
	return nil
}

func (p Packages) program(path string) string { return filepath.Join(string(p), "programs", path) }

func (p Packages) libraryFolders() []string {
	return []string{p.program("usr/lib/x86_64-linux-gnu"), p.program("lib/x86_64-linux-gnu")}
}

// library returns a library's path. If there is no such library, opening that path says so.
func (p Packages) library(name string) (path string) {
	for _, folder := range p.libraryFolders() {
		path = filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			break
		}
	}
	return path
}

// kernelFile returns the one file of a kernel's package that matches a pattern.
func (p Packages) kernelFile(kernel Suite, pattern string) (string, error) {
	pattern = filepath.Join(string(p), string(kernel), pattern)
	matches, _ := filepath.Glob(pattern)
	if len(matches) != 1 {
		return "", fmt.Errorf("%d files match %s; delete %s to fetch it again", len(matches), pattern, p)
	}
	return matches[0], nil
}

// output runs a command, and returns its standard output or an error that includes its standard error.
func output(command *exec.Cmd) ([]byte, error) {
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", command, err, &stderr)
	}
	return stdout, nil
}
