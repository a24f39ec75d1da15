package sysfstest

import (
	"fmt"
	"path"
)

// KernelRelease is that of the host that AddHost writes.
const KernelRelease = "6.8.0-52-generic"

// AddHost writes the files of an Ubuntu server with two AMD processors, an NVMe disk and a BMC's USB network adapter.
func (t *Tree) AddHost() error {
	files := attributes{
		"etc/os-release": "PRETTY_NAME=\"Ubuntu 24.04.1 LTS\"\nID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"24.04\"",

		"proc/sys/kernel/osrelease": KernelRelease,
		"proc/modules": "rdma_ucm 32768 0 - Live 0x0000000000000000\n" +
			"ib_uverbs 192512 2 rdma_ucm,mlx5_ib, Live 0x0000000000000000\n" +
			"nvidia 54386688 31 - Live 0x0000000000000000 (POE)",
		"boot/config-" + KernelRelease: "CONFIG_NO_HZ=y\nCONFIG_NO_HZ_FULL=y\n# CONFIG_PREEMPT is not set\nCONFIG_HZ=1000\n" +
			"CONFIG_INFINIBAND=m\nCONFIG_DEFAULT_HOSTNAME=\"(none)\"",
		"lib/modules/" + KernelRelease + "/modules.builtin": "kernel/fs/ext4/ext4.ko\nkernel/drivers/md/dm-mod.ko",

		"proc/cpuinfo": "processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\n" +
			"model name\t: AMD EPYC 9654 96-Core Processor\ncpu MHz\t\t: 2400.000\nflags\t\t: fpu sse2 avx512f avx2\n\nprocessor\t: 1",
		"proc/swaps": "Filename\tType\tSize\tUsed\tPriority",

		"sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages":    "512",
		"sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages": "0",
		"sys/devices/virtual/dmi/id/sys_vendor":                    "Example Systems",
		"sys/devices/virtual/dmi/id/product_name":                  "G8",

		"sys/bus/usb/devices/1-1/idVendor": "0b1f", "sys/bus/usb/devices/1-1/idProduct": "03ee", "sys/bus/usb/devices/1-1/bDeviceClass": "ef",
	}
	for cpu := range 4 {
		socket, topology := cpu/2, fmt.Sprintf("sys/devices/system/cpu/cpu%d/topology/", cpu)
		files[topology+"physical_package_id"] = fmt.Sprint(socket)
		files[topology+"thread_siblings_list"] = fmt.Sprintf("%d-%d", 2*socket, 2*socket+1)
		files[fmt.Sprintf("sys/devices/system/node/node%d/cpulist", socket)] = files[topology+"thread_siblings_list"]
	}
	for name, content := range files {
		if err := t.SetFile(name, content); err != nil {
			return err
		}
	}
	return t.AddDisk("devices/pci0000:f0/0000:f0:01.0/nvme/nvme0/nvme0n1", false)
}

// AddDisk adds a block device. Its folder is relative to sys, and ends with its name.
func (t *Tree) AddDisk(folder string, rotational bool) error {
	flag := "0"
	if rotational {
		flag = "1"
	}
	if err := t.SetFile(path.Join("sys", folder, "queue/rotational"), flag); err != nil {
		return err
	}
	return t.link("block/"+path.Base(folder), folder)
}

// SetFeatureFile writes a feature file, as a vendor's tool does.
func (t *Tree) SetFeatureFile(name, content string) error {
	return t.SetFile("etc/kubernetes/node-feature-discovery/features.d/"+name, content)
}
