apiVersion: nodemuster.io/v1alpha1
kind: LabelRule
metadata: {name: gpus}
spec:
  when: size(gpus) > 0
  labels:
    - {key: example.com/gpu.count, valueExpression: string(size(gpus))}
---
apiVersion: nodemuster.io/v1alpha1
kind: DevicePool
metadata: {name: fabric}
spec:
  nodeSelector: {matchExpressions: [{key: example.com/gpu.count, operator: Exists}]}
  select: size(device.nic.rdmaPorts) > 0
  resourceName: example.com/rdma
  annotation: example.com/rdma
---
apiVersion: nodemuster.io/v1alpha1
kind: ReadinessRule
metadata: {name: all-devices}
spec:
  checks:
    - {name: nothing-missing, expression: size(missing) == 0}
  taint: {key: example.com/hardware, effect: NoSchedule}
  maxUnavailable: 1
