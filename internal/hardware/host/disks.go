package host

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	pb "github.com/nodemuster/nodemuster/gen/nodemuster/v1"
	"github.com/nodemuster/nodemuster/internal/hardware/sysroot"
)

const blockFolder = "sys/block"

// volumePath matches where sysfs puts the block devices that volume plugins make for pods: loop, device-mapper and NBD
// devices, Ceph images, NVMe over fabrics, iSCSI sessions and Fibre Channel ports. It also matches a path to an NVMe
// namespace, such as nvme0c0n1, because the namespace is listed itself.
var volumePath = regexp.MustCompile(`/(virtual/block|rbd|nvme-fabrics|session\d+|rport-[^/]+)/|/nvme\d+c\d+n\d+$`)

func (f files) disks() (*pb.Host, error) {
	names, err := f.List(blockFolder, maxEntries)
	if err != nil {
		return nil, err
	}
	host := &pb.Host{}
	for _, name := range names {
		isVolume := f.isVolume(name)
		if isVolume && host.GetNonRotationalDisk() {
			continue
		}
		disk, err := f.disk(name)
		if err != nil {
			if exists, _ := f.exists(blockFolder + "/" + name); exists {
				return nil, err
			}
			continue // It was detached meanwhile.
		}
		host.NonRotationalDisk = host.GetNonRotationalDisk() || disk.Rotational != nil && !disk.GetRotational()
		if !isVolume {
			host.Disks = append(host.Disks, disk)
		}
	}
	return host, sysroot.Error(blockFolder, checkCount(len(host.GetDisks()), maxDevices, "disks"))
}

// isVolume is also true of a device that has just gone.
func (f files) isVolume(name string) bool {
	path, _ := f.Resolve(blockFolder + "/" + name)
	target, err := os.Readlink(path)
	if isMissing(err) || volumePath.MatchString(target) {
		return true
	}
	// With multipath, a namespace is in a virtual subsystem wherever it is. The subsystem links to its controllers.
	if !strings.Contains(target, "/nvme-subsystem/") {
		return false
	}
	subsystem, _ := os.ReadDir(path + "/..")
	return slices.ContainsFunc(subsystem, func(entry os.DirEntry) bool {
		controller, _ := os.Readlink(path + "/../" + entry.Name())
		return strings.Contains(controller, "/nvme-fabrics/")
	})
}

func (f files) disk(name string) (*pb.Disk, error) {
	var firstErr error
	read := func(attribute string) string {
		text, err := f.optionalText(blockFolder + "/" + name + "/queue/" + attribute)
		firstErr = cmp.Or(firstErr, err)
		return text
	}
	disk := &pb.Disk{Name: sysroot.ValidUTF8(name), Rotational: parseBool(read("rotational")), Dax: parseBool(read("dax")), Zoned: read("zoned")}
	if zones, err := strconv.ParseInt(read("nr_zones"), 10, 32); err == nil {
		disk.Zones = new(int32(zones))
	}
	return disk, firstErr
}

func parseBool(text string) *bool {
	if text != "0" && text != "1" {
		return nil
	}
	return new(text == "1")
}
