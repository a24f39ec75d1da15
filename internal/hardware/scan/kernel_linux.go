package scan

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/jaypipes/ghw"
	"github.com/jaypipes/pcidb"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// newModaliasParser returns ghw's parser for modalias files. ghw also walks the whole bus when it starts, and returns
// nothing if one device is odd, so that walk is pointed at an empty root.
func newModaliasParser() (modaliasParser, error) {
	parser, err := ghw.PCI(ghw.WithChroot(os.DevNull), ghw.WithPCIDB(&pcidb.DB{}), ghw.WithDisableTopology(), ghw.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, fmt.Errorf("setting up PCI identification: %w", err)
	}
	return parser.ParseDevice, nil
}

// listAddresses returns IP addresses by interface index. IPv4 comes first, and an interface's primary address comes
// before its others. It leaves out link-local addresses, and IPv6's temporary ones.
func listAddresses() (map[int][]string, error) {
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("listing addresses: %w", err)
	}
	byIndex := map[int][]string{}
	for _, address := range addresses {
		rotates := address.IP.To4() == nil && address.Flags&unix.IFA_F_TEMPORARY != 0
		if !rotates && !address.IP.IsLinkLocalUnicast() {
			byIndex[address.LinkIndex] = append(byIndex[address.LinkIndex], address.IPNet.String())
		}
	}
	return byIndex, nil
}

func describeLink(index int) (name, mac string, err error) {
	link, err := netlink.LinkByIndex(index)
	if err != nil {
		return "", "", fmt.Errorf("reading interface %d: %w", index, err)
	}
	return link.Attrs().Name, link.Attrs().HardwareAddr.String(), nil
}
