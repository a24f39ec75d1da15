---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata:
  name: site-accelerator
spec:
  labels:
  - key: feature.node.kubernetes.io/accelerator
    value: "true"
  takeOver: true
  when: pci.exists(d, d.vendorId == "1d0f" && d.deviceId in ["7064", "7164", "7264"])
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata:
  name: site-ready
spec:
  labels:
  - key: example.com/ready
    value: "true"
  - key: example.com/sockets
    valueExpression: string(host.cpu.sockets)
  takeOver: true
  when: |-
    ("neuron" in host.kernel.modules ||
     (has(host.kernel.builtinModules) && "neuron" in host.kernel.builtinModules)) &&
    pci.exists(d, d.vendorId == "1d0f" && d.deviceId in ["7064", "7164", "7264"])
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata:
  name: site-nic-models
spec:
  keyPrefixes:
  - example.com/nic-
  labelsExpression: |-
    pci
      .filter(d, d.pciClass.startsWith("02"))
      .map(d, "example.com/nic-" + d.vendorId + "-" + d.deviceId)
      .toMap("true")
  takeOver: true
  when: pci.exists(d, d.pciClass.startsWith("02"))
---
# rule "old kernel": NFD sets taints only with enableTaints, which is off by default; leave out the gate if yours did not
# rule "old kernel": unlike NFD, a gate taints a new node until its probe reports, and at most maxUnavailable of the nodes in use; set that to 100% for no cap
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata:
  name: site-old-kernel
spec:
  checks:
  - expression: '!(isVersion(host.kernel.version["full"]) && compareVersions(host.kernel.version["full"],
      "5.15") < 0)'
    name: does-not-match
  taint:
    effect: NoSchedule
    key: example.com/old-kernel
---
# rule "cache": the probe does not report the feature "cpu.rdt"
# rule "cache": so it is a dry run, in which what could not be converted counts as no match
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata:
  name: site-cache
spec:
  dryRun: true
  labels:
  - key: feature.node.kubernetes.io/cache-allocation
    value: "true"
  takeOver: true
  when: host.cpu.vendorId == "Intel" && false
