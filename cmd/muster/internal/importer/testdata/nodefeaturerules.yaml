# Each case is the rules of one NodeFeatureRule. `nfd` is what node-feature-discovery's master made of them on each machine
# in machines.yaml, which for it also had a loop device, a USB NIC, IOMMU groups and RDT. Keys are shown without NFD's domain.
# A case with `dryRun` cannot be converted exactly, and must say so in those words.
- name: one device must meet every expression of a term
  rules:
    - {name: same, labels: {same: "true"}, matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de]}, class: {op: In, value: ["0200"]}}}]}
    - {name: two, labels: {two: "true"}, matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de]}}}, {feature: pci.device, matchExpressions: {class: {op: InRegexp, value: ["^02"]}}}]}
    - {name: card, labels: {card: "true"}, matchFeatures: [{feature: PCI.Device, matchExpressions: {subsystem_vendor: {op: In, value: ["1002"]}, subsystem_device: {op: NotIn, value: ["0000"]}}}]}
    - {name: stick, labels: {example.com/stick: "true"}, matchFeatures: [{feature: usb.device, matchExpressions: {class: {op: In, value: [0a]}, serial: {op: InRegexp, value: ["31$"]}}}]}
  nfd:
    gpu: [two=true]
    vm: [card=true]
    edge: [example.com/stick=true]
    microvm: []
- name: only DoesNotExist matches what is missing, and nothing matches a missing feature
  rules:
    - {name: a, labels: {not-in: "true"}, matchFeatures: [{feature: system.osrelease, matchExpressions: {VERSION_ID: {op: NotIn, value: ["9"]}}}]}
    - {name: b, labels: {rolling: "true"}, matchFeatures: [{feature: system.osrelease, matchExpressions: {VERSION_ID: {op: DoesNotExist}}}]}
    - {name: c, labels: {no-sgx: "true"}, matchFeatures: [{feature: kernel.config, matchExpressions: {X86_SGX: {op: DoesNotExist}}}]}
    - {name: d, labels: {no-nvidia: "true"}, matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: {nvidia: {op: DoesNotExist}}}]}
    - {name: f, labels: {no-swap: "true"}, matchFeatures: [{feature: memory.swap, matchExpressions: {enabled: {op: IsFalse}}}]}
    - {name: e, labels: {has-dmi: "true"}, matchFeatures: [{feature: system.dmiid}]}
  nfd:
    gpu: [has-dmi=true, no-swap=true, not-in=true]
    vm: [has-dmi=true, no-nvidia=true, no-sgx=true]
    edge: [no-nvidia=true, no-swap=true, rolling=true]
    microvm: [no-sgx=true, not-in=true]
- name: flags have no values
  rules:
    - {name: a, labels: {avx512: "true"}, matchFeatures: [{feature: cpu.cpuid, matchExpressions: {AVX512F: {op: Exists}, AVX10_VERSION: {op: Ge, value: ["1"]}}}]}
    - {name: b, labels: {is-true: "true"}, matchFeatures: [{feature: cpu.cpuid, matchExpressions: {AVX: {op: IsTrue}}}]}
    - {name: c, labels: {vfio: "true"}, matchAny: [{matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: {vfio_pci: {op: Exists}}}]}, {matchFeatures: [{feature: kernel.enabledmodule, matchExpressions: {vfio-pci: {op: Exists}}}]}]}
    - {name: d, labels: {mlx: "true"}, matchFeatures: [{feature: kernel.enabledmodule, matchName: {op: InRegexp, value: ["^mlx[45]_"]}}]}
  nfd:
    gpu: [avx512=true, mlx=true, vfio=true]
    vm: [vfio=true]
    edge: []
    microvm: []
- name: numbers and truth values
  rules:
    - {name: a, labels: {gt: "true"}, matchFeatures: [{feature: kernel.version, matchExpressions: {major: {op: Gt, value: ["5"]}}}]}
    - {name: b, labels: {le: "true"}, matchFeatures: [{feature: kernel.config, matchExpressions: {HZ: {op: Le, value: ["250"]}}}]}
    - {name: c, labels: {gt-lt: "true"}, matchFeatures: [{feature: cpu.model, matchExpressions: {id: {op: GtLt, value: ["17", "190"]}}}]}
    - {name: d, labels: {ge-le: "true"}, matchFeatures: [{feature: pci.device, matchExpressions: {sriov_totalvfs: {op: GeLe, value: ["07", "15"]}}}]}
    - {name: e, labels: {lt: "true"}, matchFeatures: [{feature: memory.numa, matchExpressions: {node_count: {op: Lt, value: ["2"]}, is_numa: {op: IsFalse}}}]}
    - {name: f, labels: {padded: "true"}, matchFeatures: [{feature: cpu.model, matchExpressions: {family: {op: In, value: ["06", "25"]}}}]}
    - {name: g, labels: {pages: "true"}, matchFeatures: [{feature: memory.hugepages, matchExpressions: {enabled: {op: IsTrue}, hugepages-1Gi: {op: Gt, value: ["4"]}}}]}
    - {name: h, labels: {sriov: "true"}, matchFeatures: [{feature: network.device, matchExpressions: {sriov_totalvfs: {op: Gt, value: ["0"]}}}]}
    - {name: i, labels: {ssd: "true"}, matchFeatures: [{feature: storage.block, matchExpressions: {rotational: {op: In, value: ["0"]}}}]}
  nfd:
    gpu: [gt-lt=true, gt=true, pages=true, sriov=true, ssd=true]
    vm: [le=true, lt=true, padded=true]
    edge: [ge-le=true, lt=true]
    microvm: [gt=true, le=true, lt=true, padded=true]
- name: versions ignore their flavour, and one with an underscore is not a version
  rules:
    - {name: a, labels: {kernel: "true"}, matchFeatures: [{feature: kernel.version, matchExpressions: {full: {op: GeLe, type: version, value: ["5.4", v6.8.0]}}}]}
    - {name: b, labels: {os: "true"}, matchFeatures: [{feature: system.osrelease, matchExpressions: {VERSION_ID: {op: Lt, type: version, value: ["24.10"]}}}]}
  nfd:
    gpu: [kernel=true, os=true]
    vm: [os=true]
    edge: []
    microvm: [kernel=true, os=true]
- name: a value that is not a number spoils the alternatives after it
  rules:
    - {name: a, labels: {number-first: "true"}, matchAny: [{matchFeatures: [{feature: local.label, matchExpressions: {rack: {op: Gt, value: ["10"]}}}]}, {matchFeatures: [{feature: cpu.cpuid}]}]}
    - {name: b, labels: {number-last: "true"}, matchAny: [{matchFeatures: [{feature: cpu.cpuid}]}, {matchFeatures: [{feature: local.label, matchExpressions: {rack: {op: Gt, value: ["10"]}}}]}]}
  nfd:
    gpu: [number-first=true, number-last=true]
    vm: [number-last=true]
    edge: [number-first=true, number-last=true]
    microvm: [number-first=true, number-last=true]
- name: back-references see the last value, under the key as it was spelt
  rules:
    - {name: default, vars: {size: "1"}}
    - {name: big, vars: {size: "8"}, labels: {big: "true"}, matchFeatures: [{feature: cpu.topology, matchExpressions: {socket_count: {op: Gt, value: ["1"]}}}]}
    - {name: small, labels: {small: "true"}, matchFeatures: [{feature: rule.matched, matchExpressions: {size: {op: Lt, value: ["4"]}, big: {op: DoesNotExist}}}]}
    - {name: named, labels: {named: "@rule.matched.size"}, matchFeatures: [{feature: rule.matched, matchName: {op: InRegexp, value: ["^(big|tiny)$"]}}]}
  nfd:
    gpu: [big=true, named=8]
    vm: [small=true]
    edge: [small=true]
    microvm: [small=true]
- name: back-references see what a template computed
  rules:
    - {name: vars, varsTemplate: "{{ range .pci.device }}device-{{ .vendor }}={{ .device }}\n{{ end }}", matchFeatures: [{feature: pci.device, matchExpressions: {}}]}
    - {name: last, labels: {last-gpu: "@rule.matched.device-10de"}, matchFeatures: [{feature: rule.matched, matchExpressions: {device-10de: {op: In, value: ["2335"]}}}]}
    - {name: modules, varsTemplate: "{{ range .kernel.enabledmodule }}module-{{ .Name }}=true\n{{ end }}", matchFeatures: [{feature: kernel.enabledmodule, matchName: {op: Exists}}]}
    - {name: any, labels: {xfs: "true"}, matchFeatures: [{feature: rule.matched, matchName: {op: InRegexp, value: [xfs]}}]}
  nfd:
    gpu: [last-gpu=2335]
    vm: [xfs=true]
    edge: []
    microvm: []
- name: the later rule wins a key, even with a value that is then dropped
  rules:
    - {name: default, labels: {tier: low, machine: unknown, feature.node.kubernetes.io/both: long, both: short}}
    - {name: gpu, labels: {feature.node.kubernetes.io/tier: high}, matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de]}}}]}
    - {name: dmi, labels: {machine: "@system.dmiid.product_name"}, matchFeatures: [{feature: system.dmiid}]}
    - {name: all, labelsTemplate: "{{ range .pci.device }}vendor-{{ .vendor }}=found\n{{ end }}", matchFeatures: [{feature: pci.device, matchExpressions: {}}]}
    - {name: one, labels: {vendor-8086: chipset}, matchFeatures: [{feature: kernel.kvm, matchExpressions: {enabled: {op: IsTrue}}}]}
  nfd:
    gpu: [both=long, tier=high, vendor-10de=found, vendor-15b3=found, vendor-8086=chipset]
    vm: [both=long, tier=low, vendor-1002=found, vendor-1af4=found]
    edge: [both=long, machine=unknown, tier=low, vendor-8086=found]
    microvm: [both=long, machine=unknown, tier=low, vendor-1af4=found]
- name: a key or a value that NFD refuses costs only itself
  rules:
    - name: mixed
      labels: {kubernetes.io/role: gpu, bad key: x, bad-value: two words, profile.node.kubernetes.io/a: b, os: "@system.osrelease.NAME", minor: "@kernel.version.minor", flag: "@cpu.cpuid.AVX"}
      annotations: {note: "@is only text", node.kubernetes.io/note: x}
      extendedResources: {example.com/epc: "@cpu.security.sgx.epc", example.com/fixed: 1.5Ki, example.com/bad: many}
  nfd:
    gpu: ["annotation note=@is only text", minor=8, os=Ubuntu, profile.node.kubernetes.io/a=b, resource example.com/epc=4294967296, resource example.com/fixed=1536]
    vm: ["annotation note=@is only text", minor=14, profile.node.kubernetes.io/a=b, resource example.com/fixed=1536]
    edge: ["annotation note=@is only text", profile.node.kubernetes.io/a=b, resource example.com/fixed=1536]
    microvm: ["annotation note=@is only text", minor=1, profile.node.kubernetes.io/a=b, resource example.com/fixed=1536]
- name: templates over devices
  rules:
    - name: gpus
      labelsTemplate: |
        {{- range $gpu := .pci.device }}
          example.com/gpu.{{ $gpu.class }}-{{ $gpu.device | upper }}.present=true
        {{- end }}
        example.com/gpu.{{ (index .pci.device 0).device }}.count={{ len .pci.device }}
        {{ if gt (len .pci.device) 1 }}many=true{{ else }}many=false{{ end }}
      matchFeatures: [{feature: pci.device, matchExpressions: {class: {op: InRegexp, value: ["^03", "^12"]}}}]
    - {name: usb, labelsTemplate: "{{ range .usb.device }}usb-{{ .class }}_{{ .vendor }}=true\n{{ end }}", matchFeatures: [{feature: usb.device, matchExpressions: {}}]}
  nfd:
    gpu: [example.com/gpu.0302-2330.present=true, example.com/gpu.0302-2335.present=true, example.com/gpu.2330.count=2, many=true]
    vm: [example.com/gpu.1200-74B5.present=true, example.com/gpu.74b5.count=1, many=false]
    edge: [example.com/gpu.0300-46D1.present=true, example.com/gpu.46d1.count=1, many=false, usb-02_1a86=true, usb-0a_1a86=true, usb-ff_18d1=true]
    microvm: []
- name: templates over names
  rules:
    - {name: os, labelsTemplate: "{{ range .system.osrelease }}os-{{ .Name }}={{ .Value }}\n{{ end }}", matchFeatures: [{feature: system.osrelease, matchExpressions: {ID: {op: Exists}, NAME: {op: Exists}}}]}
    - {name: config, labelsTemplate: "{{ range .kernel.config }}config-{{ .Name }}={{ .Value }}\n{{ end }}", matchFeatures: [{feature: kernel.config, matchName: {op: NotIn, value: [HZ]}}]}
    - {name: cpu, labelsTemplate: "{{ range .cpu.cpuid }}cpu-{{ .Name }}=true\n{{ end }}", matchFeatures: [{feature: cpu.cpuid, matchName: {op: InRegexp, value: ["^AVX[0-9]"]}}]}
  nfd:
    gpu: [config-NO_HZ=y, config-NO_HZ_FULL=y, config-SWAP=y, config-X86_SGX=y, cpu-AVX10=true, cpu-AVX10_VERSION=true, cpu-AVX2=true, cpu-AVX512F=true, os-ID=ubuntu, os-NAME=Ubuntu]
    vm: [config-LSM=selinux, config-NO_HZ=y, cpu-AVX2=true, os-ID=rhel]
    edge: [cpu-AVX2=true, os-ID=arch]
    microvm: [os-ID=debian]
- name: a template that fails takes the rule's other labels with it
  rules:
    - {name: attribute, labels: {attribute: "true"}, labelsTemplate: "{{ range .pci.device }}vfs-{{ .device }}={{ .sriov_totalvfs }}\n{{ end }}", matchFeatures: [{feature: pci.device, matchExpressions: {}}]}
    - name: alternative
      labels: {alternative: "true"}
      labelsTemplate: "{{ range .pci.device }}card-{{ .device }}=true\n{{ end }}"
      matchAny:
        - matchFeatures: [{feature: pci.device, matchExpressions: {vendor: {op: In, value: [10de, "1002"]}}}]
        - matchFeatures: [{feature: memory.swap, matchExpressions: {enabled: {op: IsTrue}}}]
    - {name: unmatched, labels: {unmatched: "true"}, labelsTemplate: "never-run=true"}
  nfd:
    gpu: [alternative=true, card-2330=true, card-2335=true, unmatched=true]
    vm: [unmatched=true]
    edge: [attribute=true, unmatched=true, vfs-46d1=7]
    microvm: [unmatched=true]
- name: a taint goes where any of its rules matches
  rules:
    - {name: a, taints: [{key: example.com/special, value: "true", effect: NoSchedule}, {key: no-domain, effect: NoSchedule}], matchFeatures: [{feature: kernel.loadedmodule, matchExpressions: {nvidia: {op: Exists}}}]}
    - {name: b, taints: [{key: example.com/special, value: "true", effect: NoSchedule}], matchFeatures: [{feature: kernel.selinux, matchExpressions: {enabled: {op: IsTrue}}}]}
  nfd:
    gpu: ["taint example.com/special:NoSchedule=true"]
    vm: ["taint example.com/special:NoSchedule=true"]
    edge: []
    microvm: []
- name: a feature that is not reported counts as no match
  dryRun: the probe does not report the feature "cpu.rdt"
  lacks: {gpu: [either=true, "taint example.com/rdt:NoSchedule="]}
  rules:
    - {name: a, labels: {either: "true"}, taints: [{key: example.com/rdt, effect: NoSchedule}], matchAny: [{matchFeatures: [{feature: cpu.rdt, matchExpressions: {RDTMON: {op: Exists}}}]}, {matchFeatures: [{feature: usb.device, matchExpressions: {}}]}]}
  nfd:
    gpu: [either=true, "taint example.com/rdt:NoSchedule="]
    vm: []
    edge: [either=true, "taint example.com/rdt:NoSchedule="]
    microvm: []
- name: and so does its opposite
  dryRun: the probe does not report iommu_group/type of pci.device
  lacks: {gpu: [rank=second], vm: [rank=second], edge: [rank=second], microvm: [rank=second]}
  rules:
    - {name: first, labels: {rank: first}}
    - {name: iommu, labels: {rank: second}, vars: {iommu: "true"}, matchFeatures: [{feature: pci.device, matchExpressions: {iommu_group/type: {op: Exists}}}]}
    - {name: none, labels: {no-iommu: "true"}, matchFeatures: [{feature: rule.matched, matchExpressions: {iommu: {op: DoesNotExist}}}]}
  nfd:
    gpu: [rank=second]
    vm: [rank=second]
    edge: [rank=second]
    microvm: [rank=second]
- name: the probe lists fewer disks than NFD
  dryRun: the probe does not report loop, device-mapper and iSCSI devices
  lacks: {gpu: [disk=true], edge: [disk=true], microvm: [disk=true]}
  rules:
    - {name: a, labels: {disk: "true"}, matchFeatures: [{feature: storage.block, matchExpressions: {name: {op: InRegexp, value: ["^(loop|vd)"]}}}]}
  nfd:
    gpu: [disk=true]
    vm: [disk=true]
    edge: [disk=true]
    microvm: [disk=true]
- name: NFD fails on an interface that the probe does not list
  dryRun: the probe does not report representors and interfaces off the PCI bus
  rules:
    - {name: a, labels: {fast: "true"}, matchFeatures: [{feature: network.device, matchExpressions: {speed: {op: Ge, type: version, value: ["100"]}}}]}
  nfd:
    gpu: []
    vm: []
    edge: []
    microvm: []
- name: a reference to a rule in other files
  dryRun: it refers to elsewhere, which no earlier rule in these files sets
  lacks: {gpu: [b=true], vm: [b=true], edge: [b=true], microvm: [b=true]}
  rules:
    - {name: a, vars: {here: "true"}}
    - {name: b, labels: {b: "true"}, matchFeatures: [{feature: rule.matched, matchExpressions: {elsewhere: {op: DoesNotExist}}}]}
  nfd:
    gpu: [b=true]
    vm: [b=true]
    edge: [b=true]
    microvm: [b=true]
- name: a template's function that has no counterpart
  dryRun: labelsTemplate cannot be converted
  lacks: {gpu: [a=true, hex=2], vm: [a=true, hex=2], edge: [a=true, hex=2], microvm: [a=true, hex=2]}
  rules:
    - {name: a, labels: {a: "true"}, labelsTemplate: 'hex={{ printf "%x" 2 }}', matchFeatures: [{feature: cpu.cpuid}]}
  nfd:
    gpu: [a=true, hex=2]
    vm: [a=true, hex=2]
    edge: [a=true, hex=2]
    microvm: [a=true, hex=2]
- name: a range whose lines run together
  dryRun: a range or an if starts or ends within a line
  lacks: {edge: [pci-8086=true], microvm: [pci-1af4=true]}
  rules:
    - {name: a, labelsTemplate: "{{ range .pci.device }}pci-{{ .vendor }}=true{{ end }}", matchFeatures: [{feature: pci.device, matchExpressions: {}}]}
  nfd:
    gpu: []
    vm: []
    edge: [pci-8086=true]
    microvm: [pci-1af4=true]
- name: an expression that NFD cannot evaluate
  dryRun: NFD cannot evaluate it either
  rules:
    - {name: a, labels: {a: "true"}, matchAny: [{matchFeatures: [{feature: cpu.model, matchExpressions: {id: {op: Gt, value: [many]}}}]}, {matchFeatures: [{feature: cpu.cpuid}]}]}
  nfd:
    gpu: []
    vm: []
    edge: []
    microvm: []
