package sysroot

import "regexp"

var (
	addressPattern     = regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	representorPattern = regexp.MustCompile(`^(c\d+)?pf\d+((vf|sf)\d+)?$`)
)

// IsPCIAddress reports whether a name is a PCI address as sysfs writes it, such as 0000:3b:00.0.
func IsPCIAddress(name string) bool { return addressPattern.MatchString(name) }

// IsRepresentor reports whether an interface's phys_port_name is that of a switchdev representor, which stands for
// another function's port. Those are pf0, pf0vf3 or pf0sf3, with a prefix such as c1 on an external controller. An
// uplink is named p0.
func IsRepresentor(portName string) bool { return representorPattern.MatchString(portName) }
