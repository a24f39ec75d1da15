# The labels that Intel's device plugins select on, which their repository has node-feature-discovery set.
# The device ids are those of that repository in June 2026.
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: intel-gpu}
spec:
  when: |
    pci.exists(f, f.vendorId == "8086" && f.pciClass in ["0300", "0380"]) &&
      ["i915", "xe"].exists(m, m in host.kernel.modules || has(host.kernel.builtinModules) && m in host.kernel.builtinModules)
  labels: [{key: intel.feature.node.kubernetes.io/gpu, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: intel-npu}
spec:
  when: |
    pci.exists(f, f.vendorId == "8086" && f.pciClass == "1200" && f.deviceId in ["643e", "7d1d", "7e4c", "ad1d", "b03e", "d71d", "fd3e"]) &&
      ("intel_vpu" in host.kernel.modules || has(host.kernel.builtinModules) && "intel_vpu" in host.kernel.builtinModules)
  labels: [{key: intel.feature.node.kubernetes.io/npu, value: "true"}]
  takeOver: true
---
# QuickAssist. Its plugin hands out virtual functions through vfio-pci.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: intel-qat}
spec:
  when: |
    pci.exists(f, f.vendorId == "8086" && f.pciClass == "0b40" && f.deviceId in ["37c8", "4940", "4942", "4944", "4946", "4948"]) &&
      "intel_qat" in host.kernel.modules &&
      ("vfio_pci" in host.kernel.modules || has(host.kernel.builtinModules) && "vfio-pci" in host.kernel.builtinModules)
  labels: [{key: intel.feature.node.kubernetes.io/qat, value: "true"}]
  takeOver: true
---
# The Data Streaming Accelerator.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: intel-dsa}
spec:
  when: |
    pci.exists(f, f.vendorId == "8086" && f.pciClass == "0880" && f.deviceId in ["0b25", "11fb", "1212"]) &&
      "idxd" in host.kernel.modules
  labels: [{key: intel.feature.node.kubernetes.io/dsa, value: "true"}]
  takeOver: true
---
# The In-Memory Analytics Accelerator.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: intel-iaa}
spec:
  when: |
    pci.exists(f, f.vendorId == "8086" && f.pciClass == "0880" && f.deviceId in ["0cfe", "1216"]) &&
      "idxd" in host.kernel.modules
  labels: [{key: intel.feature.node.kubernetes.io/iaa, value: "true"}]
  takeOver: true
---
# The Dynamic Load Balancer.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: intel-dlb}
spec:
  when: |
    pci.exists(f, f.vendorId == "8086" && f.pciClass == "0b40" && f.deviceId == "2710") &&
      "dlb2" in host.kernel.modules
  labels: [{key: intel.feature.node.kubernetes.io/dlb, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: intel-fpga-arria10}
spec:
  when: |
    pci.exists(f, f.vendorId == "8086" && f.pciClass == "1200" && f.deviceId == "09c4") &&
      ("dfl_pci" in host.kernel.modules || "intel_fpga_pci" in host.kernel.modules)
  labels: [{key: intel.feature.node.kubernetes.io/fpga-arria10, value: "true"}]
  takeOver: true
---
# The resource is the memory for enclaves, in bytes.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: intel-sgx}
spec:
  when: |
    "sgx.enabled" in host.cpu.security && "SGXLC" in host.cpu.features &&
      has(host.kernel.config) && "X86_SGX" in host.kernel.config
  labels: [{key: intel.feature.node.kubernetes.io/sgx, value: "true"}]
  resources: [{key: sgx.intel.com/epc, valueExpression: 'host.cpu.security["sgx.epc"]'}]
  takeOver: true
