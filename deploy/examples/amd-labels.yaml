# The labels that the chart of AMD's gpu-operator has node-feature-discovery set, and that the operator selects on.
# The device ids are those of its chart in August 2026. Add a newer GPU's here.
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: amd-gpu}
spec:
  when: |
    pci.exists(f, f.vendorId == "1002" && f.deviceId in [
      // Instinct
      "738c", "738e", "7408", "740c", "740f", "74a0", "74a1", "74a2", "74a5", "74a8", "74a9", "75a0", "75a3", "75a8",
      // Radeon Pro
      "73a1", "73a2", "73a3", "73ab", "7448", "7449", "744a", "744b", "745e", "7460", "7551",
      // Radeon
      "73af", "73bf", "744c", "7550", "7590"
    ])
  labels: [{key: feature.node.kubernetes.io/amd-gpu, value: "true"}]
  takeOver: true
---
# A GPU's virtual function.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: amd-vgpu}
spec:
  when: |
    pci.exists(f, f.vendorId == "1002" && f.deviceId in [
      "73ae", "7410", "7461", "74b5", "74b6", "74b9", "74bc", "74bd", "75b0", "75b3", "75b8"
    ])
  labels: [{key: feature.node.kubernetes.io/amd-vgpu, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: amd-gpu-mi210}
spec:
  when: pci.exists(f, f.vendorId == "1002" && f.deviceId == "740f")
  labels: [{key: feature.node.kubernetes.io/amd-gpu-mi210, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: amd-gpu-mi300x}
spec:
  when: pci.exists(f, f.vendorId == "1002" && f.deviceId == "74a1")
  labels: [{key: feature.node.kubernetes.io/amd-gpu-mi300x, value: "true"}]
  takeOver: true
---
# A Pensando Pollara NIC whose driver is loaded.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: amd-nic}
spec:
  when: |
    pci.exists(f, f.vendorId == "1dd8" && f.deviceId == "1002" && f.subsystemVendorId == "1dd8" && f.subsystemDeviceId == "5201") &&
      "ionic" in host.kernel.modules
  labels: [{key: feature.node.kubernetes.io/amd-nic, value: "true"}]
  takeOver: true
---
# Its virtual function.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: amd-vnic}
spec:
  when: |
    pci.exists(f, f.vendorId == "1dd8" && f.deviceId == "1003" && f.subsystemVendorId == "1dd8" && f.subsystemDeviceId == "5201") &&
      "ionic" in host.kernel.modules
  labels: [{key: feature.node.kubernetes.io/amd-vnic, value: "true"}]
  takeOver: true
