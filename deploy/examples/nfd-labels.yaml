# The labels that node-feature-discovery (NFD) gives by default, and those that NVIDIA's operators add, with the same
# names and values. takeOver adopts those that NFD has already set. See docs/migration.md.
# A fact that cannot be read freezes the whole rule that uses it, so each fact has its own rule. Delete any that you do not need.
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-os}
spec:
  # This fails on a file that has been cut short, so that the labels stay.
  when: host.osRelease.ID != ""
  keyPrefixes: [feature.node.kubernetes.io/system-os_release.]
  labelsExpression: |
    ["ID", "VERSION_ID", "VERSION_ID.major", "VERSION_ID.minor"]
      .filter(key, key in host.osRelease && labelValue(host.osRelease[key]) == host.osRelease[key])
      .map(key, {"feature.node.kubernetes.io/system-os_release." + key: host.osRelease[key]}).merge()
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-kernel-version}
spec:
  keyPrefixes: [feature.node.kubernetes.io/kernel-version.]
  labelsExpression: |
    host.kernel.version.map(key, {"feature.node.kubernetes.io/kernel-version." + key: host.kernel.version[key]}).merge()
  takeOver: true
---
# Displays, co-processors and accelerators, by class and vendor, as in pci-0302_10de.present. This is NFD's default.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci}
spec:
  # NVIDIA's gpu-operator fails on a node that has a GPU's label and not those of its OS. This condition is never false,
  # but it freezes the rule while the OS is unknown. has() lets through a copy of a machine that has no os-release.
  when: '!has(host.osRelease) || host.osRelease.ID != ""'
  keyPrefixes: [feature.node.kubernetes.io/pci-]
  labelsExpression: |
    cel.bind(chosen, pci.filter(f, f.pciClass.matches("^(03|0b40|12)")),
      chosen.map(f, "feature.node.kubernetes.io/pci-" + f.pciClass + "_" + f.vendorId + ".present") +
      chosen.map(f, has(f.totalVfs), "feature.node.kubernetes.io/pci-" + f.pciClass + "_" + f.vendorId + ".sriov.capable")
    ).toMap("true")
  takeOver: true
---
# NICs and GPUs, by vendor alone, as in pci-10de.present. NVIDIA's charts configure NFD so.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-vendors}
spec:
  # As above, this waits for the OS.
  when: '!has(host.osRelease) || host.osRelease.ID != ""'
  keyPrefixes: [feature.node.kubernetes.io/pci-]
  labelsExpression: |
    cel.bind(chosen, pci.filter(f, f.pciClass.matches("^(02|0300|0302)")),
      chosen.map(f, "feature.node.kubernetes.io/pci-" + f.vendorId + ".present") +
      chosen.map(f, has(f.totalVfs), "feature.node.kubernetes.io/pci-" + f.vendorId + ".sriov.capable")
    ).toMap("true")
  takeOver: true
---
# GPU Feature Discovery's labels, such as nvidia.com/gpu.product. It writes a NodeFeature in its own namespace, or a
# feature file on the node. Whoever can write either can set any nvidia.com/ label.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-nvidia}
spec:
  featureNamespaces: [gpu-operator]
  keyPrefixes: [nvidia.com/]
  labelsExpression: features.withPrefix("nvidia.com/")
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-network-sriov-capable}
spec:
  when: nics.exists(n, n.nic.totalVfs > 0)
  labels: [{key: feature.node.kubernetes.io/network-sriov.capable, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-network-sriov-configured}
spec:
  when: nics.exists(n, n.nic.numVfs > 0)
  labels: [{key: feature.node.kubernetes.io/network-sriov.configured, value: "true"}]
  takeOver: true
---
# NFD means a Mellanox adapter, with or without a driver: the label often decides where one is installed.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-rdma-adapter}
spec:
  when: pci.exists(f, f.vendorId == "15b3")
  labels: [{key: feature.node.kubernetes.io/rdma.capable, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-rdma-modules}
spec:
  when: '"ib_uverbs" in host.kernel.modules && "rdma_ucm" in host.kernel.modules'
  labels: [{key: feature.node.kubernetes.io/rdma.available, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-kernel-config}
spec:
  when: has(host.kernel.config)
  keyPrefixes: [feature.node.kubernetes.io/kernel-config.]
  labelsExpression: |
    ["NO_HZ", "NO_HZ_IDLE", "NO_HZ_FULL", "PREEMPT"].filter(option, option in host.kernel.config)
      .map(option, "feature.node.kubernetes.io/kernel-config." + option).toMap("true")
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-selinux}
spec:
  when: host.kernel.selinux
  labels: [{key: feature.node.kubernetes.io/kernel-selinux.enabled, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-cpu-model}
spec:
  labels:
    - {key: feature.node.kubernetes.io/cpu-model.vendor_id, valueExpression: host.cpu.vendorId}
    - {key: feature.node.kubernetes.io/cpu-model.family, valueExpression: string(host.cpu.family)}
    - {key: feature.node.kubernetes.io/cpu-model.id, valueExpression: string(host.cpu.model)}
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-cpu-features}
spec:
  when: has(host.cpu.features)
  labels: [{key: feature.node.kubernetes.io/cpu-model.hypervisor, valueExpression: host.cpu.hypervisor}]
  keyPrefixes: [feature.node.kubernetes.io/cpu-cpuid.]
  labelsExpression: |
    [
      // NFD leaves out what nearly every processor has, and what has a label of another name.
      host.cpu.features.filter(name, !(name in [
        "AVX10", "BMI1", "BMI2", "CLMUL", "CMOV", "CX16", "ERMS", "F16C", "HTT", "LZCNT", "MMX", "MMXEXT", "NX", "POPCNT",
        "RDRAND", "RDSEED", "RDTSCP", "SGX", "SGXLC", "SSE", "SSE2", "SSE3", "SSE4", "SSE42", "SSSE3", "TDX_GUEST"
      ])).map(name, "feature.node.kubernetes.io/cpu-cpuid." + name).toMap("true"),
      host.cpu.avx10Version > 0 ? {"feature.node.kubernetes.io/cpu-cpuid.AVX10_VERSION": string(host.cpu.avx10Version)} : {}
    ].merge()
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-cpu-multithreading}
spec:
  labels: [{key: feature.node.kubernetes.io/cpu-hardware_multithreading, valueExpression: string(host.cpu.multithreading)}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-cpu-pstate}
spec:
  keyPrefixes: [feature.node.kubernetes.io/cpu-pstate.]
  labelsExpression: |
    host.cpu.pstate.map(key, {"feature.node.kubernetes.io/cpu-pstate." + key: host.cpu.pstate[key]}).merge()
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-cpu-cstate}
spec:
  when: '"enabled" in host.cpu.cstate'
  labels: [{key: feature.node.kubernetes.io/cpu-cstate.enabled, valueExpression: host.cpu.cstate.enabled}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-cpu-security}
spec:
  keyPrefixes: [feature.node.kubernetes.io/cpu-security.]
  labelsExpression: |
    host.cpu.security.filter(key, host.cpu.security[key] == "true")
      .map(key, "feature.node.kubernetes.io/cpu-security." + key).toMap("true")
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-numa}
spec:
  when: host.memory.numaNodes > 1
  labels: [{key: feature.node.kubernetes.io/memory-numa, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-swap}
spec:
  when: host.memory.swap
  labels: [{key: feature.node.kubernetes.io/memory-swap, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-nvdimm}
spec:
  when: size(host.memory.nv) > 0
  labels: [{key: feature.node.kubernetes.io/memory-nv.present, value: "true"}]
  keyPrefixes: [feature.node.kubernetes.io/memory-nv.]
  labelsExpression: |
    host.memory.nv.exists(d, d.devtype == "nd_dax") ? {"feature.node.kubernetes.io/memory-nv.dax": "true"} : {}
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-storage}
spec:
  when: host.nonRotationalDisk
  labels: [{key: feature.node.kubernetes.io/storage-nonrotationaldisk, value: "true"}]
  takeOver: true
---
# The classes that cameras and accelerators have: video, miscellaneous, application-specific and vendor-specific.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-usb}
spec:
  keyPrefixes: [feature.node.kubernetes.io/usb-]
  labelsExpression: |
    host.usb.filter(d, d.usbClass in ["0e", "ef", "fe", "ff"])
      .map(d, "feature.node.kubernetes.io/usb-" + d.usbClass + "_" + d.vendorId + "_" + d.deviceId + ".present").toMap("true")
  takeOver: true
