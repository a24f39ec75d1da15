apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: site}
spec:
  rules:
    - name: accelerator
      labels: {accelerator: "true"}
      matchAny:
        - matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [1d0f]}, device: {op: In, value: ["7064"]}}}]
        - matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [1d0f]}, device: {op: In, value: ["7164"]}}}]
        - matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [1d0f]}, device: {op: In, value: ["7264"]}}}]
    - name: ready
      labels: {example.com/ready: "true", example.com/sockets: "@cpu.topology.socket_count"}
      matchFeatures:
        - {feature: rule.matched, matchExpressions: {accelerator: {op: IsTrue}}}
      matchAny:
        - matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: {neuron: {op: Exists}}}]
        - matchFeatures: [{feature: kernel.enabledmodule, matchExpressions: {neuron: {op: Exists}}}]
    - name: NIC models
      labelsTemplate: |
        {{ range .pci.device }}example.com/nic-{{ .vendor }}-{{ .device }}=true
        {{ end }}
      matchFeatures:
        - {feature: pci.device, matchExpressions: {class: {op: InRegexp, value: ["^02"]}}}
    - name: old kernel
      taints: [{key: example.com/old-kernel, effect: NoSchedule}]
      matchFeatures:
        - {feature: kernel.version, matchExpressions: {full: {op: Lt, type: version, value: ["5.15"]}}}
    - name: cache
      labels: {cache-allocation: "true"}
      matchFeatures:
        - {feature: cpu.model, matchExpressions: {vendor_id: {op: In, value: [Intel]}}}
        - {feature: cpu.rdt, matchExpressions: {RDTL3CA: {op: Exists}}}
