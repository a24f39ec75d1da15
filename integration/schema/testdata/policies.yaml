# Valid policies that, between them, set every field of every spec. The test breaks them one field at a time.
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: all, labels: {team: a}, annotations: {note: b}}
spec:
  nodeSelector: {matchLabels: {zone: a}, matchExpressions: [{key: pool, operator: In, values: [gpu]}]}
  when: "true"
  labels: [{key: a.com/a, value: b, overridable: true}, {key: a.com/b, valueExpression: "'b'"}]
  annotations: [{key: a.com/a, value: b, overridable: true}, {key: a.com/b, valueExpression: "'b'"}]
  resources: [{key: a.com/a, value: "1", overridable: false}, {key: a.com/b, valueExpression: "'1'"}]
  labelsExpression: features
  keyPrefixes: [a.com/]
  featureNamespaces: [vendor]
  takeOver: true
  maxRemovals: 20%
  dryRun: true
status: {observedGeneration: 1}
---
apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: least}
spec: {labels: [{key: a, value: b}]}
---
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata: {name: all}
spec:
  nodeSelector: {matchLabels: {zone: a}, matchExpressions: [{key: pool, operator: In, values: [gpu]}]}
  select: "true"
  count: 2
  resourceName: a.com/nics
  annotation: a.com/nics
  annotationExpression: device.pciAddress
  includePrimary: true
  takeOver: true
  maxRemovals: 20%
  dryRun: true
---
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata: {name: least}
spec: {select: "true", resourceName: a.com/nics}
---
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: all}
spec:
  nodeSelector: {matchLabels: {zone: a}, matchExpressions: [{key: pool, operator: In, values: [gpu]}]}
  conditions: [{type: Fine, requiredStatus: "True", defaultStatus: "False"}]
  conditionPolicy: anyOf
  checks: [{name: gpus, expression: "true"}]
  enforcementMode: bootstrap-only
  taint: {key: a.com/gate, value: closed, effect: NoSchedule, timeAdded: "2030-01-02T03:04:05Z"}
  failAfter: 1m
  recoverAfter: 30s
  recovery: Manual
  nodeCondition: a.com/Healthy
  maxUnavailable: 10%
  dryRun: true
---
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: least}
spec: {checks: [{name: gpus, expression: "true"}], taint: {key: a.com/gate, effect: NoExecute}}
---
apiVersion: nodemuster.io/v1alpha1
kind: CleanupPolicy
metadata: {name: volumes}
spec:
  target:
    apiVersion: v1
    kind: PersistentVolume
    selector: {matchLabels: {zone: a}, matchExpressions: [{key: pool, operator: In, values: [gpu]}]}
    when: "true"
  hostname: object.metadata.name
  mode: Auto
  gracePeriod: 1d12h
  cloudGracePeriod: 5m
  cloudProviders: [aws]
  maxMissingNodes: 3
  deleteIfReplaced: true
  deleteClaim: true
  dryRun: true
---
apiVersion: nodemuster.io/v1alpha1
kind: CleanupPolicy
metadata: {name: pods}
spec:
  target: {apiVersion: v1, kind: Pod, namespaces: [team]}
  nodeName: object.spec.nodeName
  podFinalizers: [a.com/hold]
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata: {name: sriov, namespace: default}
spec:
  resourceName: a.com/vfs
  networkNamespace: team
  sriov: {vlan: 7, vlanQoS: 1, vlanProto: 802.1ad, spoofChk: "on", trust: "off", linkState: auto, minTxRate: 1, maxTxRate: 2, logLevel: info, logFile: /log}
  ipam: {type: whereabouts, range: 192.0.2.0/24, routes: [{dst: 0.0.0.0/0}]}
  capabilities: {mac: true}
  metaPlugins: [{type: tuning, mtu: 9000}]
  takeOver: true
  dryRun: true
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata: {name: infiniband, namespace: default}
spec:
  resourceName: a.com/vfs
  infiniband: {linkState: enable, pkey: "0x18", ibKubernetesEnabled: true, rdmaIsolation: true}
  ipam: {type: static}
  metaPlugins: [{type: tuning}]
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata: {name: trunk, namespace: default}
spec: {ovs: {bridge: br0, mtu: 9000, trunk: [{id: 2}, {minID: 3, maxID: 9}], interfaceType: dpdk}}
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata: {name: access, namespace: default}
spec: {ovs: {bridge: br0, vlan: 7, trunk: []}}
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata: {name: by-name, namespace: default}
spec: {hostDevice: {device: eth1}}
---
apiVersion: nodemuster.io/v1alpha1
kind: DeviceNetwork
metadata: {name: by-address, namespace: default}
spec: {hostDevice: {pciAddress: "0000:3b:00.0"}}
---
apiVersion: nodemuster.io/v1alpha1
kind: NICPolicy
metadata: {name: functions}
spec:
  nodeSelector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: In, values: [d]}]}
  sriov: {select: "true", numVfs: 8, mtu: 9000, driver: vfio-pci, includePrimary: true, takeOver: true}
  maxUnavailable: 10%
---
apiVersion: nodemuster.io/v1alpha1
kind: NICPolicy
metadata: {name: enis}
spec: {dryRun: true, aws: {count: 4, subnetID: subnet-0123, securityGroupIDs: [sg-0123]}}
