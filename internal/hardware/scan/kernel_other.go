//go:build !linux

package scan

import (
	"errors"

	"github.com/jaypipes/ghw"
)

// Other systems have no sysfs of their own, but the CLI can read a capture there.

// newModaliasParser leaves identification to the id files: ghw parses a modalias on Linux only.
func newModaliasParser() (modaliasParser, error) {
	return func(string, string) *ghw.PCIDevice { return nil }, nil
}

func listAddresses() (map[int][]string, error) { return nil, errors.ErrUnsupported }

func listDefaultRoutes() (ipv4, ipv6 []route, err error) { return nil, nil, errors.ErrUnsupported }

func describeLink(int) (name, mac string, err error) { return "", "", errors.ErrUnsupported }
