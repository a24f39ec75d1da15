//go:build lab

package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// apt is a folder in which apt keeps sources, lists and downloads of its own, so that the machine's are left alone. To it
// no package is installed, and so it downloads every dependency.
type apt string

func (a apt) path(name string) string { return filepath.Join(string(a), name) }

func (a apt) configure(ctx context.Context) error {
	mirrors, err := output(exec.CommandContext(ctx, "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Release: "+string(Linux61)))
	if err != nil {
		return err
	}
	// Other vendors' repositories have a suite of the same name. Debian's own is the one that also has its updates.
	updates, err := output(exec.CommandContext(ctx, "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Release: "+string(Linux61)+"-updates"))
	if err != nil {
		return err
	}
	candidates := strings.Fields(string(updates) + string(mirrors))
	if len(candidates) == 0 {
		return errors.New("the lab needs Debian 12, and none of apt's sources is for bookworm")
	}
	var sources strings.Builder
	for _, suite := range []Suite{Linux61, Linux612} {
		fmt.Fprintf(&sources, "deb [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s %s main\n", candidates[0], suite)
	}
	if err := errors.Join(
		os.MkdirAll(a.path("lists/partial"), 0o755),
		os.MkdirAll(a.path("archives/partial"), 0o755),
		os.MkdirAll(a.path("unpacked"), 0o755),
		os.WriteFile(a.path("status"), nil, 0o644),
		os.WriteFile(a.path("sources.list"), []byte(sources.String()), 0o644),
		os.WriteFile(a.path("apt.conf"), fmt.Appendf(nil, aptConfiguration, a), 0o644),
	); err != nil {
		return err
	}
	_, err = a.run(ctx, "apt-get", "update", "--error-on=any")
	return err
}

// aptConfiguration is read after the machine's own, which may name a proxy. The machine's hooks are for its own lists.
const aptConfiguration = `
Dir::Etc::SourceList "%[1]s/sources.list";
Dir::Etc::SourceParts "-";
Dir::State "%[1]s";
Dir::State::status "%[1]s/status";
Dir::Cache "%[1]s";
Dir::Cache::pkgcache "pkgcache.bin";
Acquire::Languages "none";
Acquire::Retries "3";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
#clear APT::Update;
`

func (a apt) run(ctx context.Context, program string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, program, append([]string{"--config-file", a.path("apt.conf")}, args...)...)
	command.Dir = a.path("archives")
	stdout, err := output(command)
	return string(stdout), err
}

// unpack extracts what has been downloaded since it was last called.
func (a apt) unpack(ctx context.Context, folder string) error {
	archives, _ := filepath.Glob(a.path("archives/*.deb"))
	for _, archive := range archives {
		if _, err := output(exec.CommandContext(ctx, "dpkg-deb", "--extract", archive, a.path("unpacked/"+folder))); err != nil {
			return err
		}
		if err := os.Remove(archive); err != nil {
			return err
		}
	}
	return nil
}
