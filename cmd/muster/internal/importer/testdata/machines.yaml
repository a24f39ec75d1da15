# Made-up machines, as their probes would report them, by the node's name.
gpu:
  complete: true
  devices:
    - {pciAddress: "0000:3b:00.0", vendorId: 15b3, deviceId: "1021", pciClass: "0200", nic: {totalVfs: 16, numVfs: 0, interfaces: [{name: eth0, state: up, mtu: 9000, speedMbps: 100000}]}}
  pci:
    - {pciAddress: "0000:00:00.0", vendorId: "8086", deviceId: 09a2, pciClass: "0880", subsystemVendorId: "8086", subsystemDeviceId: "0000"}
    - {pciAddress: "0000:19:00.0", vendorId: 10de, deviceId: "2330", pciClass: "0302", subsystemVendorId: 10de, subsystemDeviceId: 16c1}
    - {pciAddress: "0000:2a:00.0", vendorId: 10de, deviceId: "2335", pciClass: "0302", subsystemVendorId: 10de, subsystemDeviceId: 18be}
    - {pciAddress: "0000:3b:00.0", vendorId: 15b3, deviceId: "1021", pciClass: "0200", subsystemVendorId: 15b3, subsystemDeviceId: "0041", totalVfs: 16}
  featureFiles:
    - {name: site, labels: {feature.node.kubernetes.io/rack: "12", example.com/tier: gold}}
  host:
    osRelease: {ID: ubuntu, NAME: Ubuntu, VERSION_ID: "24.04", VERSION_ID.major: "24", VERSION_ID.minor: "04", PRETTY_NAME: Ubuntu 24.04.1 LTS}
    kernel:
      release: 6.8.0-51-generic
      version: {full: 6.8.0-51-generic, major: "6", minor: "8", revision: "0"}
      modules: [ib_uverbs, mlx5_core, nvidia, nvidia_uvm]
      builtinModules: [ext4, vfio-pci]
      config: {HZ: "1000", LSM: "landlock,apparmor", NO_HZ: "y", NO_HZ_FULL: "y", SWAP: "y", X86_SGX: "y"}
      kvm: true
    cpu:
      vendorId: Intel
      family: 6
      model: 173
      features: [AVX, AVX10, AVX2, AVX512F, SGX, SGXLC]
      avx10Version: 1
      hypervisor: none
      multithreading: true
      sockets: 2
      pstate: {status: active, turbo: "true", scaling_governor: performance}
      cstate: {enabled: "true"}
      security: {sgx.enabled: "true", sgx.epc: "4294967296"}
    memory: {numaNodes: 2, hugepages: {1Gi: 8, 2Mi: 0}, nv: [{name: dax0.0, devtype: nd_dax, mode: ram}, {name: ndbus0}]}
    disks: [{name: nvme0n1, rotational: false, dax: false, zoned: none, zones: 0}]
    nonRotationalDisk: true
    dmi: {sys_vendor: Supermicro, product_name: SYS 821GE}
    absent: [usb]
vm:
  complete: true
  pci:
    - {pciAddress: "0000:00:03.0", vendorId: 1af4, deviceId: "1041", pciClass: "0200", subsystemVendorId: 1af4, subsystemDeviceId: "1100"}
    - {pciAddress: "0000:00:05.0", vendorId: "1002", deviceId: 74b5, pciClass: "1200", subsystemVendorId: "1002", subsystemDeviceId: 74a1}
  featureFiles:
    - {name: site, labels: {feature.node.kubernetes.io/rack: north}}
  host:
    osRelease: {ID: rhel, NAME: Red Hat Enterprise Linux, VERSION_ID: "9", VERSION_ID.major: "9"}
    kernel:
      release: 5.14.0-427.el9.x86_64
      version: {full: 5.14.0-427.el9.x86_64, major: "5", minor: "14", revision: "0"}
      modules: [amdgpu, vfio_pci]
      builtinModules: [xfs]
      config: {HZ: "250", LSM: selinux, NO_HZ: "y"}
      selinux: true
    cpu: {vendorId: AMD, family: 25, model: 17, features: [AVX, AVX2], hypervisor: kvm, sockets: 1, security: {sev.enabled: "true", sev.asids: "509"}}
    memory: {numaNodes: 1, swap: true, hugepages: {2Mi: 0}}
    disks: [{name: vda, rotational: true, dax: false, zoned: none, zones: 0}]
    dmi: {sys_vendor: QEMU}
edge:
  complete: true
  pci:
    - {pciAddress: "0000:00:02.0", vendorId: "8086", deviceId: 46d1, pciClass: "0300", subsystemVendorId: "8086", subsystemDeviceId: "7270", totalVfs: 7}
  host:
    osRelease: {ID: arch, NAME: Arch Linux}
    kernel:
      release: 6.12.43+deb13
      version: {full: 6.12.43_deb13}
    cpu: {vendorId: Intel, family: 6, model: 190, features: [AVX, AVX2], hypervisor: none, sockets: 1, pstate: {status: passive}}
    memory: {numaNodes: 1}
    usb:
      - {usbClass: "02", vendorId: 1a86, deviceId: 55d4, serial: "20231031"}
      - {usbClass: 0a, vendorId: 1a86, deviceId: 55d4, serial: "20231031"}
      - {usbClass: ff, vendorId: 18d1, deviceId: "9302"}
    absent: [dmi, kernel.builtinModules, kernel.config]
# Its kernel can neither load modules nor swap.
microvm:
  complete: true
  pci:
    - {pciAddress: "0000:00:01.0", vendorId: 1af4, deviceId: "1042", pciClass: "0180", subsystemVendorId: 1af4, subsystemDeviceId: "1042"}
  host:
    osRelease: {ID: debian, NAME: Debian GNU/Linux, VERSION_ID: "12", VERSION_ID.major: "12"}
    kernel:
      release: 6.1.0
      version: {full: 6.1.0, major: "6", minor: "1", revision: "0"}
      config: {HZ: "100"}
    cpu: {vendorId: AMD, family: 25, model: 1, features: [AVX], hypervisor: kvm, sockets: 1}
    memory: {numaNodes: 1}
    absent: [dmi, kernel.builtinModules]
