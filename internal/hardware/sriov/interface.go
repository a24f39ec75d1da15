package sriov

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

// link is what netlink says of an interface.
type link struct {
	name, mac      string
	up             bool
	minMTU, maxMTU int
}

// addInterface adds an interface to its function, unless it is a representor or a child, and returns how it is used.
func (r *reader) addInterface(f *Function, name string, oneOfSeveral bool) (*Use, error) {
	folder := devicePath(f.Address, "net", name)
	var index int
	var l link
	var err error
	if r.Live {
		if index, l, err = r.describe(folder); err != nil {
			return nil, err
		}
	}
	isOwn := true
	if oneOfSeveral {
		own, err1 := r.text(folder + "/ifindex")
		parent, err2 := r.text(folder + "/iflink")
		port, err3 := r.text(folder + "/phys_port_name")
		if err := errors.Join(err1, err2, err3); err != nil {
			return nil, err
		}
		// An IPoIB child is listed beside its parent, and has no upper_ link.
		if parent != "" && parent != own {
			return usef(UseUpper, "has the upper device %s", name), nil
		}
		isOwn = !sysroot.IsRepresentor(port)
	}
	if isOwn {
		mtu, err := r.number(folder + "/mtu")
		if err == nil {
			f.Interfaces = append(f.Interfaces, Interface{Name: name, MTU: mtu, MinMTU: l.minMTU, MaxMTU: l.maxMTU})
		} else if r.Live || !errors.Is(err, fs.ErrNotExist) { // A copy that has no MTU for an interface has none to set.
			return nil, err
		}
	}
	if use, err := r.upperUse(folder); use != nil || err != nil || !r.Live {
		return use, err
	}
	return r.netlinkUse(index, l)
}

// describe asks netlink about an interface in sysfs, and makes sure that both speak of the same one.
func (r *reader) describe(folder string) (index int, l link, err error) {
	if index, err = r.number(folder + "/ifindex"); err != nil {
		return 0, l, err
	}
	mac, err := r.text(folder + "/address")
	if err != nil {
		return 0, l, err
	}
	name := path.Base(folder)
	if l, err = describeLink(index); err == nil && (l.name != name || l.mac != mac) {
		err = fmt.Errorf("%s has just changed, or this process is not in the host's network namespace", name)
	}
	return index, l, err
}

func (r *reader) upperUse(folder string) (*Use, error) {
	entries, err := r.List(folder, maxEntries)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		upper, found := strings.CutPrefix(entry, "upper_")
		if entry == "master" {
			if upper, err = r.link(folder + "/master"); err != nil {
				return nil, err
			}
		} else if !found {
			continue
		}
		return usef(UseUpper, "has the upper device %s", upper), nil
	}
	return nil, nil
}

func (r *reader) netlinkUse(index int, l link) (*Use, error) {
	addresses, err := r.addresses()
	if err != nil {
		return nil, fmt.Errorf("listing addresses: %w", err)
	}
	if address, found := addresses[index]; found {
		return usef(UseAddress, "has the address %s", address), nil
	}
	if r.skipDown && !l.up {
		return nil, nil
	}
	uppers, err := r.hiddenUppers()
	if err != nil {
		return nil, fmt.Errorf("listing the interfaces of other network namespaces, which needs CAP_NET_ADMIN: %w", err)
	}
	if upper, found := uppers[index]; found {
		return usef(UseUpper, "has the upper device %s in another network namespace", upper), nil
	}
	return nil, nil
}
