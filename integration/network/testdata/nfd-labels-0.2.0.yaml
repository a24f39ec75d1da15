# The labels that node-feature-discovery (NFD) gives for GPUs, SR-IOV and RDMA, under the same names.
# takeOver adopts those that NFD has already set, without changing them. See docs/migration.md.
# A rule's keys are fixed, so another class or vendor takes another rule.
---
# NVIDIA's data-centre GPUs.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-0302-10de}
spec:
  when: devices.exists(d, d.pciClass == "0302" && d.vendorId == "10de")
  labels: [{key: feature.node.kubernetes.io/pci-0302_10de.present, value: "true"}]
  takeOver: true
---
# NVIDIA's GPUs with a display controller.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-0300-10de}
spec:
  when: devices.exists(d, d.pciClass == "0300" && d.vendorId == "10de")
  labels: [{key: feature.node.kubernetes.io/pci-0300_10de.present, value: "true"}]
  takeOver: true
---
# AMD's Instinct accelerators.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-1200-1002}
spec:
  when: devices.exists(d, d.pciClass == "1200" && d.vendorId == "1002")
  labels: [{key: feature.node.kubernetes.io/pci-1200_1002.present, value: "true"}]
  takeOver: true
---
# AMD's older Instinct GPUs.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-0380-1002}
spec:
  when: devices.exists(d, d.pciClass == "0380" && d.vendorId == "1002")
  labels: [{key: feature.node.kubernetes.io/pci-0380_1002.present, value: "true"}]
  takeOver: true
---
# AMD's Radeon cards.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-0300-1002}
spec:
  when: devices.exists(d, d.pciClass == "0300" && d.vendorId == "1002")
  labels: [{key: feature.node.kubernetes.io/pci-0300_1002.present, value: "true"}]
  takeOver: true
---
# Intel's data-centre GPUs.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-0380-8086}
spec:
  when: devices.exists(d, d.pciClass == "0380" && d.vendorId == "8086")
  labels: [{key: feature.node.kubernetes.io/pci-0380_8086.present, value: "true"}]
  takeOver: true
---
# Intel's Gaudi accelerators.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-1200-1da3}
spec:
  when: devices.exists(d, d.pciClass == "1200" && d.vendorId == "1da3")
  labels: [{key: feature.node.kubernetes.io/pci-1200_1da3.present, value: "true"}]
  takeOver: true
---
# NVIDIA's operators set NFD to name the vendor alone, and to include NICs.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-10de}
spec:
  when: devices.exists(d, has(d.gpu) && d.vendorId == "10de")
  labels: [{key: feature.node.kubernetes.io/pci-10de.present, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-15b3}
spec:
  when: nics.exists(n, n.vendorId == "15b3")
  labels: [{key: feature.node.kubernetes.io/pci-15b3.present, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-pci-15b3-sriov}
spec:
  when: nics.exists(n, n.vendorId == "15b3" && n.nic.totalVfs > 0)
  labels: [{key: feature.node.kubernetes.io/pci-15b3.sriov.capable, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-sriov-capable}
spec:
  when: nics.exists(n, n.nic.totalVfs > 0)
  labels: [{key: feature.node.kubernetes.io/network-sriov.capable, value: "true"}]
  takeOver: true
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-sriov-configured}
spec:
  when: nics.exists(n, n.nic.numVfs > 0)
  labels: [{key: feature.node.kubernetes.io/network-sriov.configured, value: "true"}]
  takeOver: true
---
# NFD means a Mellanox adapter, with or without a driver: the label often decides where one is installed.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: nfd-rdma-capable}
spec:
  when: nics.exists(n, n.vendorId == "15b3")
  labels: [{key: feature.node.kubernetes.io/rdma.capable, value: "true"}]
  takeOver: true
