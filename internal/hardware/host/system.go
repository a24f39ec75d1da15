package host

import (
	"errors"
	"regexp"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	maxOSRelease     = 64 << 10
	maxOSReleaseKeys = 256
)

var (
	osReleaseKey = regexp.MustCompile(`^\w+$`)
	osVersion    = regexp.MustCompile(`^(\d+)(?:\.(\d+))?(?:\..*)?$`)

	// dmiFiles are those that anyone may read. The serial numbers and the UUID are for root only.
	dmiFiles = strings.Fields(`
		sys_vendor product_family product_name product_sku product_version
		board_asset_tag board_name board_vendor board_version
		chassis_asset_tag chassis_type chassis_vendor chassis_version
		bios_date bios_vendor bios_version`)
)

func (f files) osRelease() (*pb.Host, error) {
	name := "etc/os-release"
	content, err := f.Read(name, maxOSRelease)
	if isMissing(err) {
		if content, err = f.Read("usr/lib/os-release", maxOSRelease); !isMissing(err) {
			name = "usr/lib/os-release"
		}
	}
	if isMissing(err) && f.Live {
		// Every running machine has one, so this is a missing mount.
		err = errors.New("not found under the sysroot")
	}
	if err != nil {
		return nil, sysroot.Error(name, err)
	}
	release := parseOSRelease(string(content))
	if len(release) == 0 {
		return nil, sysroot.Error(name, errors.New("it has no KEY=value lines"))
	}
	return &pb.Host{OsRelease: release}, sysroot.Error(name, checkCount(len(release), maxOSReleaseKeys, "keys"))
}

func parseOSRelease(content string) map[string]string {
	release := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(sysroot.ValidUTF8(content), "\uFEFF")) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), "="); value != "" && osReleaseKey.MatchString(key) {
			release[key] = strings.Trim(value, `"'`)
		}
	}
	if parts := osVersion.FindStringSubmatch(release["VERSION_ID"]); parts != nil {
		if release["VERSION_ID.major"] = parts[1]; parts[2] != "" {
			release["VERSION_ID.minor"] = parts[2]
		}
	}
	return release
}

func (f files) dmi() (*pb.Host, error) {
	folder := "sys/devices/virtual/dmi/id"
	if _, err := f.List(folder, maxEntries); isMissing(err) {
		folder = "sys/class/dmi/id"
		if _, err := f.List(folder, maxEntries); err != nil {
			return nil, err
		}
	}
	dmi := map[string]string{}
	for _, name := range dmiFiles {
		switch value, err := f.text(folder + "/" + name); {
		case err == nil:
			dmi[name] = value
		case !isMissing(err):
			return nil, err
		}
	}
	return &pb.Host{Dmi: dmi}, nil
}
