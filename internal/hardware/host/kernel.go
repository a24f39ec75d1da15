package host

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	maxModuleList     = 512 << 10
	maxModules        = 4096
	maxBuiltinModules = 16384
)

var (
	notInLabel    = regexp.MustCompile(`[^-\w.]`)
	kernelNumbers = regexp.MustCompile(`^(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:-.*)?$`)
)

func (f files) kernelRelease() (string, error) {
	const name = "proc/sys/kernel/osrelease"
	release, err := f.text(name)
	if err == nil && release == "" {
		err = sysroot.Error(name, errors.New("empty"))
	}
	return release, err
}

func (f files) kernelVersion() (*pb.Host, error) {
	release, err := f.kernelRelease()
	full := strings.Trim(notInLabel.ReplaceAllString(release, "_"), "-_.")
	version := map[string]string{"full": full}
	if numbers := kernelNumbers.FindStringSubmatch(full); numbers != nil {
		version["major"], version["minor"], version["revision"] = numbers[1], numbers[2], numbers[3]
	}
	return &pb.Host{Kernel: &pb.Kernel{Release: release, Version: version}}, err
}

// modules reads only the names, because the rest of each line changes as the module is used.
func (f files) modules() (*pb.Host, error) {
	const name = "proc/modules"
	content, err := f.Read(name, maxModuleList)
	if f.Live {
		err = unlessMissing(err) // A kernel that cannot load modules has no such file.
	}
	if err != nil {
		return nil, err
	}
	var modules []string
	for line := range strings.Lines(string(content)) {
		if module, _, _ := strings.Cut(strings.TrimSpace(line), " "); module != "" {
			modules = append(modules, sysroot.ValidUTF8(module))
		}
	}
	modules = sortedSet(modules)
	return &pb.Host{Kernel: &pb.Kernel{Modules: modules}}, sysroot.Error(name, checkCount(len(modules), maxModules, "modules"))
}

func (f files) builtinModulesFile() (name string, content []byte, err error) {
	release, err := f.kernelRelease()
	if err != nil {
		return "", nil, err
	}
	name = "lib/modules/" + release + "/modules.builtin"
	return f.firstOf(maxModuleList, name, "usr/"+name)
}

func parseBuiltinModules(content []byte) (*pb.Host, error) {
	var modules []string
	for line := range strings.Lines(string(content)) {
		if file, ok := strings.CutSuffix(strings.TrimSpace(line), ".ko"); ok {
			modules = append(modules, sysroot.ValidUTF8(path.Base(file)))
		}
	}
	modules = sortedSet(modules)
	if err := checkCount(len(modules), maxBuiltinModules, "modules"); err != nil {
		return nil, err
	}
	return &pb.Host{Kernel: &pb.Kernel{BuiltinModules: modules}}, nil
}

func (f files) selinux() (*pb.Host, error) {
	enforce, err := f.optionalText("sys/fs/selinux/enforce")
	return &pb.Host{Kernel: &pb.Kernel{Selinux: enforce == "1"}}, err
}

func (f files) kvm() (*pb.Host, error) {
	exists, err := f.exists("sys/devices/virtual/misc/kvm")
	return &pb.Host{Kernel: &pb.Kernel{Kvm: exists}}, err
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
