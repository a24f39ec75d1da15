package host

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const (
	// maxConfig is over three times the size of a general distribution's configuration.
	maxConfig  = 1 << 20
	maxOptions = 32768
)

// configFile finds the running kernel's configuration. It does not look in usr/src/linux, as NFD does, because that may
// be another kernel's.
func (f files) configFile() (name string, content []byte, err error) {
	names := []string{"proc/config.gz"}
	release, err := f.kernelRelease()
	if err != nil {
		if name, content, procErr := f.firstOf(maxConfig, names...); !isMissing(procErr) {
			return name, content, procErr
		}
		return "", nil, err
	}
	for _, pattern := range []string{
		"lib/modules/*/config", "boot/config-*", "usr/lib/modules/*/config", "usr/lib/ostree-boot/config-*", "usr/lib/kernel/config-*",
		"lib/modules/*/build/.config", "usr/src/linux-*/.config", "usr/src/linux-headers-*/.config",
	} {
		names = append(names, strings.Replace(pattern, "*", release, 1))
	}
	return f.firstOf(maxConfig, names...)
}

func parseConfig(content []byte) (*pb.Host, error) {
	if gzipMagic := []byte{0x1f, 0x8b}; bytes.HasPrefix(content, gzipMagic) {
		unzipped, err := gzip.NewReader(bytes.NewReader(content))
		if err != nil {
			return nil, err
		}
		if content, err = io.ReadAll(io.LimitReader(unzipped, maxConfig+1)); err != nil {
			return nil, err
		}
		if err := checkCount(len(content), maxConfig, "bytes"); err != nil {
			return nil, err
		}
	}
	config := map[string]string{}
	for line := range strings.Lines(sysroot.ValidUTF8(string(content))) {
		setting, isOption := strings.CutPrefix(strings.TrimSpace(line), "CONFIG_")
		if option, value, isSet := strings.Cut(setting, "="); isOption && isSet {
			config[option] = strings.Trim(value, `"`)
		}
		if err := checkCount(len(config), maxOptions, "options"); err != nil {
			return nil, err
		}
	}
	if len(config) == 0 {
		return nil, errors.New("it sets no option")
	}
	return &pb.Host{Kernel: &pb.Kernel{Config: config}}, nil
}
