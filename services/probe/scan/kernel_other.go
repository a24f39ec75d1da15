//go:build !linux

package scan

import "errors"

// Other systems have no sysfs of their own, but the CLI can read a capture there.

func isSysfs(string) bool { return false }

func listAddresses() (map[int][]string, error) { return nil, errors.ErrUnsupported }

func listDefaultRoutes() ([]int, error) { return nil, errors.ErrUnsupported }

func describeLink(int) (name, mac string, err error) { return "", "", errors.ErrUnsupported }
